#include "libattach/delivery/namespace.h"

#include <string.h>

#include "libattach/core/bridge.h"
#include "libattach/delivery/build.h"
#include "proto/macros.h"
#include "proto/strings.h"

// From the worst to the best. There are only 15 to be had, and the program may want some.
enum fit {
	FIT_NONE,
	FIT_EMPTY,	 // It was made for a load that failed.
	FIT_OTHER_BUILD, // It has an earlier build of the library, which used the same others.
	FIT_SAME_BUILD,
};

static bool is_build_of(const struct library *library, const struct library_file *file)
{
	const char *name = library->path ? path_base_name(library->path) : "";
	const char *wanted = path_base_name(file->path);
	if (!has_prefix(name, MEMFD_NAME_PREFIX))
		return strcmp(name, wanted) == 0;
	name += strlen(MEMFD_NAME_PREFIX);
	return has_prefix(name, wanted) && name[strlen(wanted)] == '@';
}

static bool has_other_dependencies(const struct loader *loader, const struct plan *plan, int64_t id)
{
	FOR_EACH (parcel, plan->parcels, plan->count - 1)
		if (loader_library_named_in(loader, id, (*parcel)->needed_as) &&
		    !build_find_loaded(loader, id, (*parcel)->file))
			return true;
	return false;
}

static enum fit fit_of(const struct loader *loader, const struct plan *plan, int64_t id)
{
	if (build_find_loaded(loader, id, plan_library(plan)))
		return FIT_SAME_BUILD;
	enum fit fit = FIT_EMPTY;
	FOR_EACH (library, loader->libraries, loader->count) {
		if (library->entry.namespace_id != id ||
		    is_bridge(&loader->process->reader, library->entry.address))
			continue;
		if (is_build_of(library, plan_library(plan)))
			return has_other_dependencies(loader, plan, id) ? FIT_NONE
									: FIT_OTHER_BUILD;
		fit = FIT_NONE;
	}
	return fit;
}

// Returns 0 if there is none.
static int64_t choose(const struct loader *loader, const struct plan *plan)
{
	int64_t best = 0;
	enum fit best_fit = FIT_NONE;
	FOR_EACH (library, loader->libraries, loader->count) {
		if (library->entry.previous ||
		    !is_isolated(&loader->process->reader, &library->entry))
			continue;
		enum fit fit = fit_of(loader, plan, library->entry.namespace_id);
		if (fit > best_fit) {
			best = library->entry.namespace_id;
			best_fit = fit;
		}
	}
	return best;
}

static struct latt_error *prepare(struct visit *visit, const struct plan *plan, int64_t *id_ret)
{
	// The last tool of this visit may have filled a namespace that was empty.
	TRY(visit_read_again(visit));
	uint64_t id = (uint64_t)choose(&visit->loader, plan);
	bool has_proc;
	TRY(visit_check_proc(visit, &has_proc));
	if (!id && !has_proc)
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "it has no /proc to load our bridges to its glibc through; "
				    "mount /proc in its root, or leave out --isolate");
	struct agent_setup setup;
	visit_describe(visit, &setup);
	TRY(visit_ask(visit, &(struct line_request){ OP_ISOLATE, 0, id, &setup, sizeof(setup) }));
	*id_ret = (int64_t)visit->line.reply.values[0];
	return NULL;
}

struct latt_error *namespace_prepare(struct visit *visit, const struct plan *plan, int64_t *id_ret)
{
	struct latt_error *error = prepare(visit, plan, id_ret);
	return error ? error_wrap(error, "cannot isolate %s in process %d",
				  plan_library(plan)->path, visit->process->pid)
		     : NULL;
}
