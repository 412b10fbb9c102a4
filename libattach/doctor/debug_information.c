// Which of a process's libraries have DWARF, as stacks would find it without downloading.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "libattach/base/file.h"
#include "libattach/doctor/examination.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define MAX_NAMED 4

struct shortfall {
	size_t count, total;
	char names[256];
	bool has_libc;
};

static void add_library(struct shortfall *shortfall, const struct library *library)
{
	size_t used = strlen(shortfall->names);
	if (shortfall->count++ <= MAX_NAMED)
		snprintf(shortfall->names + used, sizeof(shortfall->names) - used, "%s%s",
			 used ? ", " : "",
			 shortfall->count > MAX_NAMED ? "..." : path_base_name(library->path));
}

// Only then is it our own package manager that has the debug files.
static bool is_our_libc(const struct loader *loader, const struct library *library)
{
	return loader_is_libc(library) &&
	       (has_prefix(library->path, "/lib") || has_prefix(library->path, "/usr/lib")) &&
	       file_is_same(loader->process->live_directory, "root", AT_FDCWD, "/");
}

static struct latt_error *find_shortfall(struct loader *loader, struct shortfall *ret)
{
	struct modules modules;
	struct latt_error *error = modules_init(&modules, loader);
	modules.use_debug_files = true;
	FOR_EACH (library, loader->libraries, error ? 0 : loader->count) {
		// The vDSO has no file.
		if (library->entry.proxy || !library->path || !strchr(library->path, '/'))
			continue;
		ret->total++;
		struct module *module = modules_of(&modules, library);
		if (module && module_has_dwarf(module))
			continue;
		add_library(ret, library);
		ret->has_libc |= is_our_libc(loader, library);
	}
	modules_deinit(&modules);
	return error;
}

void examine_debug_information(struct examination *examination)
{
	struct shortfall shortfall = { 0 };
	struct latt_error *error = find_shortfall(&examination->visit.loader, &shortfall);
	if (!error && shortfall.count)
		error = error_create(
			LATT_ERROR_NOT_FOUND,
			"%zu of its %zu files lack debug information (%s), and so lines "
			"and types; install their debug packages, set DEBUGINFOD_URLS, "
			"or build with -g",
			shortfall.count, shortfall.total, shortfall.names);
	if (error && shortfall.has_libc)
		error = error_suggest_package(error, "libc6-dbg", "glibc-debuginfo");
	if (!examination_fail(examination, "debug_info", error,
			      (struct effect){ .limits = VERB_STACKS | VERB_PRINT | VERB_PROFILE }))
		examination_pass(examination, "debug_info", "found for each of its %zu files",
				 shortfall.total);
}
