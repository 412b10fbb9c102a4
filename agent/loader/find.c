#include "agent/loader/find.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/base/pattern.h"
#include "agent/loader/lock.h"
#include "agent/loader/scope.h"
#include "cpu.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define MAX_VERSIONED_NAME 1024

// The directory that the loader noted for $ORIGIN, which it made absolute as it opened the file.
// That member comes just before the address at which the mapping starts.
static const char *origin_of(const struct library *library)
{
	const struct glibc_layout *layout = &agent->setup.layout;
	const uint64_t *words = (const uint64_t *)library->link_map;
	for (size_t i = (layout->link_map_phdr + LINK_MAP_PHDR_TO_FLAGS) / sizeof(*words);
	     i + 2 < layout->link_map_tls_image / sizeof(*words); i++)
		if (words[i + 1] == ALIGN_DOWN(library->object->start, CPU_PAGE_SIZE) &&
		    words[i + 2] == library->object->end)
			return words[i] == UINT64_MAX ? NULL : (const char *)words[i];
	return NULL;
}

static bool has_file(const struct library *library)
{
	// The vDSO has no file, and a copy that we sent goes by another name than the loader's.
	return library->dynamic.relocations || library->dynamic.plt_relocations
		       ? !library->object->birth.ours
		       : path_base_name(library_path(library)) != library_path(library);
}

static int write_path(const struct library *library, char *buffer, size_t size)
{
	const char *path = library_path(library);
	const char *origin = *path != '/' && has_file(library) ? origin_of(library) : NULL;
	size_t at = origin ? strlen(origin) + 1 : 0;
	path = origin ? path_base_name(path) : path;
	if (at + strlen(path) >= size)
		return -ENAMETOOLONG;
	if (origin) {
		memcpy(buffer, origin, at);
		at -= at > 2 && strcmp(origin + at - 3, "/.") == 0 ? 2 : 0;
		buffer[at - 1] = '/';
	}
	memcpy(buffer + at, path, strlen(path) + 1);
	return 0;
}

static const struct library *first_match(const char *libraries)
{
	FOR_EACH_LIBRARY (library)
		if (pattern_match_library(libraries, library_path(library)))
			return library;
	return NULL;
}

int find_library(struct latt_tool *handle, const char *libraries, const void *address,
		 struct latt_library_info *ret)
{
	if (!ret || ret->size < sizeof(*ret))
		return -EINVAL;
	int result = tool_of_handle(handle) ? loader_lock(LOADER_PATIENCE_MS) : -ESHUTDOWN;
	if (result)
		return result;
	const struct library *library = libraries ? first_match(libraries) : library_at(address);
	result = library ? write_path(library, ret->path, sizeof(ret->path)) : -ENOENT;
	if (!result) {
		const struct latt_event *birth = &library->object->birth;
		ret->size = sizeof(*ret);
		ret->id = birth->id;
		ret->bias = birth->library.bias;
		ret->namespace_id = birth->library.namespace_id;
		ret->state = library->state;
	}
	loader_unlock();
	return result;
}

static bool is_default(void *ret, const struct elf_symbol *symbol)
{
	*(struct elf_symbol *)ret = *symbol;
	return symbol->entry.st_shndx != SHN_UNDEF && !symbol->hidden;
}

static void *address_in(struct library *library, const char *name, const char *version)
{
	struct definition definition = { library };
	bool found = version ? relocations_find_definition(&own_memory, &library->dynamic, name,
							   version, true, &definition.symbol)
			     : elf_symbol_search(&own_memory, &library->dynamic, name, is_default,
						 &definition.symbol);
	return found ? definition_address(&definition) : NULL;
}

int find_symbol(struct latt_tool *handle, const char *symbol, const char *libraries, void *ret)
{
	if (!symbol || !ret)
		return -EINVAL;
	char name[MAX_VERSIONED_NAME];
	size_t length = 0;
	while (symbol[length] && symbol[length] != '@')
		length++;
	const char *version = symbol[length] ? symbol + length + 1 : NULL;
	if (version) {
		if (length >= sizeof(name))
			return -ENAMETOOLONG;
		memcpy(name, symbol, length);
		name[length] = '\0';
	}
	int result = tool_of_handle(handle) ? loader_lock(LOADER_PATIENCE_MS) : -ESHUTDOWN;
	if (result)
		return result;
	void *address = NULL;
	FOR_EACH_LIBRARY (library) {
		// The vDSO has functions of libc's names, which keep no errno.
		bool wanted = libraries ? pattern_match_library(libraries, library_path(library))
					: has_file(library) && !library->object->birth.ours;
		if (!address && wanted && library->prepared)
			address = address_in(library, version ? name : symbol, version);
	}
	loader_unlock();
	if (address)
		memcpy(ret, &address, sizeof(address));
	return address ? 0 : -ENOENT;
}
