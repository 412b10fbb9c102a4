#include "libattach/delivery/plan.h"

#include <stdlib.h>
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/core/bridge.h"
#include "libattach/core/courier.h"
#include "proto/macros.h"

struct planner {
	struct plan *plan;
	const struct loader *loader;
	size_t found_count;
	const struct parcel *current; // The innermost one whose needs are being planned.
};

static void parcel_destroy(struct parcel *parcel)
{
	if (!parcel)
		return;
	library_file_destroy(parcel->file);
	free(parcel->needed_as);
	free(parcel);
}

static bool goes_by(const struct parcel *parcel, const char *name)
{
	const struct library_file *file = parcel->file;
	return (parcel->needed_as && strcmp(parcel->needed_as, name) == 0) ||
	       (file->dynamic.soname &&
		read_string_equals(&file->reader, file->dynamic.soname, name));
}

static const struct parcel *find_parcel(const struct planner *planner, const char *name)
{
	FOR_EACH (parcel, planner->plan->parcels, planner->plan->count)
		if (goes_by(*parcel, name))
			return *parcel;
	// Libraries may need each other in a circle.
	for (const struct parcel *above = planner->current; above; above = above->needed_by)
		if (goes_by(above, name))
			return above;
	return NULL;
}

// The program's own library that will serve for that name, or NULL.
static const struct library *find_shared(const struct planner *planner, const char *name)
{
	return !planner->plan->isolated || is_part_of_glibc(name)
		       ? loader_library_named(planner->loader, name)
		       : NULL;
}

static struct latt_error *check_version(void *context, const char *name, const char *version)
{
	const struct planner *planner = context;
	const struct loader *loader = planner->loader;
	const struct parcel *parcel = find_parcel(planner, name);
	const struct library *loaded = find_shared(planner, name);
	struct elf_dynamic dynamic;
	const char *path;
	if (loaded) {
		if (!loader_read_dynamic(loader, loaded, &dynamic) ||
		    elf_defines_version(&loader->process->reader, &dynamic, version))
			return NULL;
		path = loaded->path ? loaded->path : name;
	} else {
		if (!parcel ||
		    elf_defines_version(&parcel->file->reader, &parcel->file->dynamic, version))
			return NULL;
		path = parcel->file->path;
	}
	return error_create(LATT_ERROR_LIBRARY,
			    "%s needs version %s of %s, which process %d lacks in %s; build it "
			    "against that library, or an older one",
			    planner->current->file->path, version, name, loader->process->pid,
			    path);
}

static struct latt_error *missing(const struct planner *planner, const char *name)
{
	return error_create(
		LATT_ERROR_LIBRARY,
		is_part_of_glibc(name)
			? "%s needs %s, and there is none of the same build as the libc "
			  "of process %d; put that build's lib directory in "
			  "LD_LIBRARY_PATH"
			: "%s needs %s, which neither we nor process %d can find; install "
			  "it, or add its directory to LD_LIBRARY_PATH",
		planner->current->file->path, name, planner->loader->process->pid);
}

static struct latt_error *add(struct planner *planner, struct parcel *parcel);

// NOLINTNEXTLINE(misc-no-recursion): no deeper than COURIER_MAX_DEPENDENCIES
static struct latt_error *add_dependency(struct planner *planner, const char *name)
{
	if (find_parcel(planner, name) || find_shared(planner, name))
		return NULL;
	if (++planner->found_count > COURIER_MAX_DEPENDENCIES)
		return error_create(LATT_ERROR_LIBRARY,
				    "%s brings in more than %d libraries, which is the limit; load "
				    "some of them first",
				    planner->current->file->path, COURIER_MAX_DEPENDENCIES);
	struct parcel *parcel = calloc(1, sizeof(*parcel));
	if (parcel)
		*parcel =
			(struct parcel){ .needed_by = planner->current, .needed_as = strdup(name) };
	if (!parcel || !parcel->needed_as) {
		free(parcel);
		return error_no_memory();
	}
	search_dependency(planner->loader, parcel);
	if (parcel->file)
		return add(planner, parcel);
	parcel_destroy(parcel);
	return missing(planner, name);
}

// NOLINTNEXTLINE(misc-no-recursion): likewise
static struct latt_error *add_needs(struct planner *planner, const struct library_file *file)
{
	FOR_EACH (entry, file->entries, file->entry_count) {
		char name[PATH_MAX];
		if (entry->d_tag == DT_NEEDED && library_file_string(file, entry->d_un.d_val, name))
			TRY(add_dependency(planner, name));
	}
	return library_file_check_versions(file, check_version, planner);
}

// Takes the parcel. What the target's own libraries need is its loader's business.
// NOLINTNEXTLINE(misc-no-recursion): likewise
static struct latt_error *add(struct planner *planner, struct parcel *parcel)
{
	planner->current = parcel;
	struct latt_error *error =
		parcel->origin < ORIGIN_THEIRS ? add_needs(planner, parcel->file) : NULL;
	planner->current = parcel->needed_by;
	struct parcel **slot =
		error ? NULL : ARRAY_APPEND(planner->plan->parcels, planner->plan->count);
	if (slot) {
		*slot = parcel;
		return NULL;
	}
	parcel_destroy(parcel);
	return error ? error : error_no_memory();
}

static struct latt_error *fill(struct plan *plan, const struct loader *loader, const char *path)
{
	struct library_file *file;
	TRY(library_file_open(path, &file));
	struct parcel *parcel = calloc(1, sizeof(*parcel));
	if (!parcel) {
		library_file_destroy(file);
		return error_no_memory();
	}
	parcel->file = file;
	return add(&(struct planner){ plan, loader }, parcel);
}

struct latt_error *plan_init(struct plan *plan, const struct loader *loader, const char *path)
{
	*plan = (struct plan){ 0 };
	return fill(plan, loader, path);
}

struct latt_error *plan_init_isolated(struct plan *plan, const struct loader *loader,
				      const char *path)
{
	*plan = (struct plan){ .isolated = true };
	return fill(plan, loader, path);
}

void plan_deinit(struct plan *plan)
{
	FOR_EACH (parcel, plan->parcels, plan->count)
		parcel_destroy(*parcel);
	free(plan->parcels);
	*plan = (struct plan){ 0 };
}

const struct library_file *plan_library(const struct plan *plan)
{
	return plan->parcels[plan->count - 1]->file;
}
