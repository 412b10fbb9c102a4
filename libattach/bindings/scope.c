#include "libattach/bindings/scope.h"

#include <stdlib.h>

#include "libattach/base/array.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define LINK_MAP_PHDR_TO_SEARCHLIST 24
#define FIRST_SCOPE_CAPACITY 4
#define VDSO_SIZE (4UL * CPU_PAGE_SIZE) // At most. The loader lists it, but binds nothing to it.

// Somewhere after a link map's l_searchlist come l_scope_max, l_scope, and a pointer back to the
// first. Returns l_scope, which is an array of pointers to such search lists; or 0.
static uint64_t find_search_lists(const struct loader *loader, const struct library *library)
{
	const struct reader *reader = &loader->process->reader;
	uint64_t map = library->entry.address, words[3];
	uint64_t own = map + loader->layout.link_map_phdr + LINK_MAP_PHDR_TO_SEARCHLIST;
	for (uint64_t at = own; loader->layout.link_map_phdr && at < map + LINK_MAP_MAX_SIZE &&
				READ_VALUE(reader, at, &words);
	     at += sizeof(*words))
		if (words[0] >= FIRST_SCOPE_CAPACITY && words[0] <= MAX_LIBRARIES &&
		    words[2] == own)
			return words[1];
	return 0;
}

struct reading {
	const struct loader *loader;
	struct scope *scope;
	bool *is_listed;
	bool failed;
};

static void add(struct reading *reading, const struct library *library)
{
	bool *is_listed = &reading->is_listed[library - reading->loader->libraries];
	struct provider provider = { library };
	if (*is_listed || !loader_read_dynamic(reading->loader, library, &provider.dynamic))
		return;
	*is_listed = true;
	struct provider *slot = ARRAY_APPEND(reading->scope->providers, reading->scope->count);
	if (slot)
		*slot = provider;
	reading->failed |= !slot;
}

static void add_search_list(struct reading *reading, uint64_t address)
{
	const struct loader *loader = reading->loader;
	const struct reader *reader = &loader->process->reader;
	struct {
		uint64_t maps;
		uint32_t count;
	} list;
	if (!READ_VALUE(reader, address, &list))
		return;
	for (size_t i = 0; i < LESSER(list.count, loader->count); i++) {
		uint64_t map = read_word_or_0(reader, list.maps + i * sizeof(map));
		FOR_EACH (library, loader->libraries, loader->count)
			if (library->entry.address == map)
				add(reading, library);
	}
}

bool scope_read(const struct loader *loader, const struct library *library, struct scope *ret)
{
	*ret = (struct scope){ 0 };
	AUTO_FREE bool *is_listed = calloc(loader->count, sizeof(*is_listed));
	if (!is_listed)
		return false;
	// The loader has no scope, and binds its own imports in the program's.
	bool is_loader = loader->rtld.symbols && library->entry.bias == loader->rtld.bias;
	uint64_t lists = find_search_lists(loader, is_loader ? loader->libraries : library);
	struct reading reading = { loader, ret, is_listed };
	for (size_t i = 0; lists && i < loader->count + FIRST_SCOPE_CAPACITY; i++) {
		uint64_t list = read_word_or_0(&loader->process->reader, lists + i * sizeof(list));
		if (!list)
			break;
		add_search_list(&reading, list);
	}
	ret->is_guess = !ret->count;
	FOR_EACH (each, loader->libraries, ret->is_guess ? loader->count : 0)
		if (each->entry.namespace_id == library->entry.namespace_id &&
		    each->entry.dynamic - loader->process->vdso > VDSO_SIZE)
			add(&reading, each);
	return !reading.failed;
}
