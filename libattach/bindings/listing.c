#include "libattach/bindings/listing.h"

#include <stdio.h>
#include <string.h>

#include "libattach/base/scope.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define MAX_SUGGESTIONS 5

struct latt_error *listing_init(struct listing *listing, struct latt_process *process,
				struct pool *pool)
{
	*listing = (struct listing){ pool, .gaps = POOL_EMPTY_LIST(pool) };
	TRY(loader_init(&listing->loader, process));
	if (listing->loader.result != WALK_DONE)
		listing_note_gap(listing, NULL,
				 "the link map is damaged, so some libraries are missing");
	return modules_init(&listing->modules, &listing->loader);
}

void listing_deinit(struct listing *listing)
{
	modules_deinit(&listing->modules);
	loader_deinit(&listing->loader);
}

static const char *file_name(const struct library *library)
{
	return library->path ? path_base_name(library->path) : "";
}

static bool has_name(const struct loader *loader, const struct library *library, const char *name)
{
	return (library->path && strcmp(library->path, name) == 0) ||
	       strcmp(file_name(library), name) == 0 || loader_has_soname(loader, library, name);
}

static bool has_stem(const struct loader *loader, const struct library *library, const char *name)
{
	const char *file = file_name(library);
	return has_prefix(file, name) && (file[strlen(name)] == '.' || file[strlen(name)] == '-');
}

static size_t shared_length(const char *a, const char *b)
{
	size_t length = 0;
	while (a[length] && a[length] == b[length])
		length++;
	return length;
}

// Near names hold the one asked for, or begin as it does for longer than a "lib".
static struct latt_error *no_such_library(const struct loader *loader, const char *name)
{
	const char *wanted = path_base_name(name);
	size_t best = strlen("lib") + 1, count = 0;
	FOR_EACH (library, loader->libraries, loader->count)
		best = GREATER(best, shared_length(file_name(library), wanted));
	char near[512] = "";
	FOR_EACH (library, loader->libraries, loader->count) {
		const char *file = file_name(library);
		if ((shared_length(file, wanted) == best || (*wanted && strstr(file, wanted))) &&
		    count++ < MAX_SUGGESTIONS)
			snprintf(near + strlen(near), sizeof(near) - strlen(near), "%s%s",
				 count > 1 ? " or " : "did you mean ", file);
	}
	return error_create(LATT_ERROR_NOT_FOUND, "process %d has no library called '%s'; %s%s",
			    loader->process->pid, name, near,
			    count ? "?" : "inspect lists those that it has");
}

struct latt_error *listing_visit(struct listing *listing, const char *name, library_lister *visit,
				 void *context)
{
	static __typeof__(&has_name) const tests[] = { has_name, has_stem };
	const struct loader *loader = &listing->loader;
	FOR_EACH (test, tests, ARRAY_SIZE(tests)) {
		bool found = !name;
		FOR_EACH (library, loader->libraries, loader->count) {
			if (library->entry.proxy || (name && !(*test)(loader, library, name)))
				continue;
			found = true;
			visit(context, library);
		}
		if (found)
			return NULL;
	}
	return no_such_library(loader, name);
}

void listing_note_gap(struct listing *listing, const struct library *library, const char *reason)
{
	const char *part = library && library->path ? library->path : "libraries";
	struct latt_gap *gap =
		POOL_APPEND(listing->pool, listing->gaps, listing->gap_count, struct latt_gap);
	if (gap)
		*gap = (struct latt_gap){ pool_copy_text(listing->pool, part), reason };
}

struct latt_error *listing_finish(struct listing *listing, size_t *count_ret,
				  const struct latt_gap *const **gaps_ret)
{
	const struct loader *loader = &listing->loader;
	TRY(process_check_image(loader->process));
	if (loader->kind == LIBC_GLIBC && loader->result == WALK_DONE &&
	    !loader_is_unchanged(loader))
		listing_note_gap(listing, NULL, "some came or went while they were read");
	*gaps_ret = listing->gaps;
	*count_ret = listing->gap_count;
	return listing->pool->failed ? error_no_memory() : NULL;
}
