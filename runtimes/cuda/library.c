// Finding libcupti, which comes with CUDA's toolkit and not with its driver.
#include "runtimes/cuda/session.h"

#ifdef LATEATTACH_CUPTI

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/base/own_symbols.h"
#include "agent/base/text.h"
#include "agent/loader/libraries.h"
#include "agent/loader/lock.h"
#include "proto/macros.h"
#include "proto/strings.h"

// The records that we read have had the same beginning in all of these: see records.c.
#define OLDEST_VERSION 18 // CUDA 11.8
#define FIRST_UNKNOWN_VERSION 130300
#define EXPLANATION_SIZE 512
#define PATH_SIZE 128

struct cupti cupti;

// CUPTI does not work on a driver of an older major release.
static const struct {
	const char *name;
	int driver_version;
} releases[] = {
	{ "libcupti.so.13", 13000 },
	{ "libcupti.so.12", 12000 },
	{ "libcupti.so.11.8", 11000 },
};

const char *cuda_explain(const char *const *parts)
{
	static char text[EXPLANATION_SIZE];
	*text = '\0';
	for (; *parts; parts++)
		text_append(text, sizeof(text), *parts);
	return text;
}

static void *symbol_of(uint64_t link_map, const char *name)
{
	return own_link_entry(link_map).namespace_id ? NULL : own_symbol(link_map, name);
}

static uint64_t open_library(const char *path, int flags)
{
	const struct libc_calls *libc = agent->courier.guard.libc;
	void *library = libc->dlopen(path, RTLD_LAZY | RTLD_NODELETE | flags);
	if (!library)
		libc->dlerror();
	return (uint64_t)library;
}

// Two copies of CUPTI would fight over the driver, so the program's own comes first.
static uint64_t find_loaded(void)
{
	FOR_EACH_LIBRARY (library)
		if (symbol_of(library->link_map, "cuptiSubscribe"))
			return library->is_program
				       ? library->link_map
				       : open_library(library_path(library), RTLD_NOLOAD);
	return 0;
}

static bool is_too_new(uint64_t link_map, int driver_version)
{
	const char *name = path_base_name(((const struct link_map *)link_map)->l_name);
	FOR_EACH (release, releases, ARRAY_SIZE(releases))
		if (has_prefix(name, release->name))
			return driver_version < release->driver_version;
	return false;
}

static uint64_t load_for(int driver_version)
{
	static const char *const directories[] = { "", "/usr/local/cuda/extras/CUPTI/lib64/",
						   "/usr/local/cuda/lib64/" };
	FOR_EACH (release, releases, ARRAY_SIZE(releases)) {
		if (driver_version < release->driver_version)
			continue;
		FOR_EACH (directory, directories, ARRAY_SIZE(directories)) {
			char path[PATH_SIZE] = "";
			text_append(path, sizeof(path), *directory);
			text_append(path, sizeof(path), release->name);
			uint64_t library = open_library(path, 0);
			if (library)
				return library;
		}
	}
	return 0;
}

#define ROW(name) { #name, offsetof(struct cupti, name) },

static const char *find_functions(uint64_t library, struct cupti *ret)
{
	static const struct {
		const char *name;
		size_t offset;
	} rows[] = { CUPTI_FUNCTIONS(ROW) };
	FOR_EACH (row, rows, ARRAY_SIZE(rows)) {
		void *function = symbol_of(library, row->name);
		if (!function)
			return CUDA_EXPLAIN("its libcupti lacks ", row->name);
		memcpy((char *)ret + row->offset, &function, sizeof(function));
	}
	return NULL;
}

// The caller holds the loader's lock.
static const char *find(int driver_version, struct cupti *ret)
{
	uint64_t library = find_loaded();
	if (library && is_too_new(library, driver_version))
		return "the libcupti that it has loaded is too new for NVIDIA's driver; update "
		       "that";
	library = library ? library : load_for(driver_version);
	if (!library)
		return "the process finds no libcupti for its driver; install CUDA's toolkit, or "
		       "first `lateattach load` a libcupti.so into it";
	return find_functions(library, ret);
}

// The driver is checked before any call of CUPTI, not least because release 13.2 recurses until the
// stack overflows if it cannot use the driver, even in cuptiGetVersion().
const char *cupti_load(const struct runtime *driver)
{
	if (cupti.cuptiSubscribe)
		return NULL;
	int driver_version = 0;
	__typeof__(cuDriverGetVersion) *get_version =
		runtime_function(driver, "cuDriverGetVersion");
	if (!get_version || get_version(&driver_version) || !driver_version)
		return "its libcuda is a stub, and not NVIDIA's driver";

	if (!loader_guard_enter(&agent->courier.guard, LOADER_PATIENCE_MS))
		return "the loader stayed busy; try again";
	struct cupti found = { 0 };
	const char *failure = find(driver_version, &found);
	loader_guard_leave(&agent->courier.guard);
	if (failure)
		return failure;

	uint32_t version = 0;
	if (found.cuptiGetVersion(&version) || version < OLDEST_VERSION ||
	    version >= FIRST_UNKNOWN_VERSION)
		return "its libcupti is not of CUDA 11.8 to 13.2, so its records cannot be "
		       "verified";
	cupti = found;
	return NULL;
}

#endif
