#include "libattach/watch/picture.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/process/maps.h"
#include "proto/descriptor.h"
#include "proto/macros.h"
#include "proto/strings.h"

struct description {
	struct library_facts facts;
	char path[];
};

void picture_clear(struct picture *picture)
{
	FOR_EACH (library, picture->libraries, picture->count)
		free(library->description);
	free(picture->libraries);
	*picture = (struct picture){ 0 };
}

static struct pictured *append(struct picture *picture, uint64_t address, int64_t namespace_id)
{
	struct pictured *library = ARRAY_APPEND(picture->libraries, picture->count);
	if (library)
		*library = (struct pictured){ address, namespace_id };
	picture->partial |= !library;
	return library;
}

static void describe(struct pictured *library, const struct library_facts *facts)
{
	size_t size = facts->path ? strlen(facts->path) + 1 : 0;
	struct description *description = library ? malloc(sizeof(*description) + size) : NULL;
	if (!description)
		return;
	description->facts = *facts;
	if (size)
		description->facts.path = memcpy(description->path, facts->path, size);
	free(library->description);
	library->description = description;
}

void picture_add_list(struct picture *picture, const struct watch_list *list)
{
	// The rest of the pass before this one may have been dropped.
	if (!list->position)
		picture_clear(picture);
	FOR_EACH (address, list->addresses, LESSER(list->count, WATCH_LIST_SIZE))
		append(picture, *address, list->namespace_id);
}

struct head_reader {
	struct reader reader;
	const struct watch_library *library;
};

static bool read_copy(uint64_t copy_address, const char *copy, size_t copy_size, uint64_t address,
		      void *buffer, size_t size)
{
	uint64_t offset = address - copy_address;
	if (!copy_address || offset > copy_size || size > copy_size - offset)
		return false;
	memcpy(buffer, copy + offset, size);
	return true;
}

static bool read_head(const struct reader *reader, uint64_t address, void *buffer, size_t size)
{
	const struct watch_library *library = ((const struct head_reader *)reader)->library;
	return read_copy(library->head_address, library->head, sizeof(library->head), address,
			 buffer, size) ||
	       read_copy(library->notes_address, library->notes, sizeof(library->notes), address,
			 buffer, size);
}

// The kernel cannot wait for a page to come into memory, as we can. The result is to be freed.
static char *read_name(const struct latt_process *process, const struct link_entry *entry)
{
	uint64_t fields[3]; // l_addr, l_name, l_ld
	if (!READ_VALUE(&process->reader, entry->address, &fields) || fields[2] != entry->dynamic)
		return NULL;
	char *name = process_read_string(process, fields[1]);
	if (read_word_or_0(&process->reader, entry->address) == fields[0])
		return name;
	free(name);
	return NULL;
}

// By now the library may have gone, and another have taken its place.
static bool is_still_there(const struct watch_library *library, const struct link_entry *entry,
			   const struct latt_process *process, const char *path)
{
	char head[WATCH_HEAD_SIZE];
	if (library->head_address)
		return READ_VALUE(&process->reader, library->head_address, &head) &&
		       memcmp(head, library->head, sizeof(head)) == 0;
	AUTO_FREE char *name = read_name(process, entry);
	return name && path && strcmp(name, path) == 0;
}

// We may be ahead of the renaming, but the mapping has had that name all along.
static const char *name_of_copy(struct latt_process *process, const struct watch_library *library,
				char ret[NAME_MAX])
{
	maps_forget(process);
	const struct mapping *mapping = maps_find(process, library->dynamic);
	if (!mapping || !has_prefix(mapping->name, "/" MEMFD_NAME_PREFIX))
		return library->path;
	snprintf(ret, NAME_MAX, "%.*s", (int)file_path_length(mapping->name) - 1,
		 mapping->name + 1);
	return ret;
}

void picture_describe(struct picture *picture, const struct watch_library *library,
		      struct latt_process *process, const char *exe, bool may_be_ours)
{
	if (library->position >= picture->count)
		return;
	struct pictured *pictured = &picture->libraries[library->position];
	const struct link_entry entry = {
		.address = pictured->address,
		.namespace_id = pictured->namespace_id,
		.previous = library->position ? pictured[-1].address : 0,
		.bias = library->bias,
		.dynamic = library->dynamic,
		.phdr = library->phdr,
		.phdr_count = (uint16_t)library->phdr_count,
		.tls_module = library->tls_size ? library->tls_module : 0,
		.tls_size = library->tls_size,
	};
	AUTO_FREE char *late_name =
		!library->has_path && process ? read_name(process, &entry) : NULL;
	const char *path = library->has_path ? library->path : late_name;
	struct library_facts facts, now;
	merge_read_facts(&(struct head_reader){ { read_head }, library }.reader, &entry, &facts);
	// The head has no symbols, by which ours are told, and sometimes not the notes. Reading the
	// process gets in the way of its next mmap, so we do only if we must.
	if (process && (may_be_ours || !*facts.build_id)) {
		merge_read_facts(&process->reader, &entry, &now);
		now.ours = merge_is_ours(&process->reader, &entry);
		if (now.end && is_still_there(library, &entry, process, path))
			facts = now;
	}
	facts.path = library->position ? path : exe;
	char name[NAME_MAX];
	if (process && library->has_path && has_prefix(library->path, MEMFD_PATH_PREFIX))
		facts.path = name_of_copy(process, library, name);
	describe(pictured, &facts);
}

static const struct object *find_library(const struct registry *registry, uint64_t address)
{
	return registry_find(registry, LATT_EVENT_LIBRARY_LOAD, address);
}

// The loader reuses the addresses of both its entries and the libraries themselves.
static bool is_same(const struct object *known, uint64_t bias, const char *path)
{
	const char *known_path = known->birth.library.path;
	return known->birth.library.bias == bias &&
	       (!path || !known_path || strcmp(path, known_path) == 0);
}

// What has been renamed: the program, when its file is deleted, and a copy that we have loaded.
static const char *telling_path(const struct picture *picture, const struct pictured *library,
				const char *path)
{
	return library == picture->libraries || (path && has_prefix(path, MEMFD_NAME_PREFIX))
		       ? NULL
		       : path;
}

// What was read of a library that has gone since is not to be trusted.
static void drop_those_gone(struct picture *picture, const struct loader *loader)
{
	size_t kept = 0;
	for (size_t i = 0; i < picture->count; i++) {
		struct pictured library = picture->libraries[i];
		if (library.description && !loader_still_has(loader, &loader->libraries[i]))
			free(library.description);
		else
			picture->libraries[kept++] = library;
	}
	picture->count = kept;
}

void picture_from_loader(struct picture *picture, const struct loader *loader,
			 const struct registry *registry)
{
	const struct reader *reader = &loader->process->reader;
	picture_clear(picture);
	picture->partial = loader->result != WALK_DONE;
	bool after_agent = false;
	FOR_EACH (library, loader->libraries, loader->count) {
		const struct link_entry *entry = &library->entry;
		const struct object *known = find_library(registry, entry->address);
		struct pictured *pictured = append(picture, entry->address, entry->namespace_id);
		if (!pictured)
			break;
		after_agent |= library->path && strstr(library->path, AGENT_FILE_STEM);
		if (known &&
		    is_same(known, entry->bias, telling_path(picture, pictured, library->path)))
			continue;
		struct library_facts facts;
		merge_read_facts(reader, entry, &facts);
		facts.path = library->path;
		facts.ours = after_agent && merge_is_ours(reader, entry);
		describe(pictured, &facts);
	}
	if (!loader_is_unchanged(loader))
		drop_those_gone(picture, loader);
}

void picture_from_registry(struct picture *picture, const struct registry *registry)
{
	picture_clear(picture);
	for (const struct object *library = registry->oldest[LATT_EVENT_LIBRARY_LOAD]; library;
	     library = library->next) {
		struct library_facts facts;
		merge_recall_facts(registry, library, &facts);
		describe(append(picture, facts.address, facts.namespace_id), &facts);
	}
}

bool picture_fits(const struct picture *picture, const struct registry *registry)
{
	FOR_EACH (library, picture->libraries, picture->count)
		if (!library->description && !find_library(registry, library->address))
			return false;
	return true;
}

static bool is_known(const struct picture *picture, const struct pictured *library,
		     const struct registry *registry)
{
	const struct object *known = find_library(registry, library->address);
	if (!known || !library->description)
		return known;
	const struct library_facts *facts = &library->description->facts;
	return is_same(known, facts->bias, telling_path(picture, library, facts->path));
}

size_t picture_merge(const struct picture *picture, struct registry *registry, int64_t time_ns)
{
	merge_begin(registry);
	FOR_EACH (library, picture->libraries, picture->count) {
		if (library == picture->libraries ||
		    library[-1].namespace_id != library->namespace_id)
			merge_keep(registry, LATT_EVENT_NAMESPACE_CREATE,
				   (uint64_t)library->namespace_id);
		if (is_known(picture, library, registry))
			merge_keep(registry, LATT_EVENT_LIBRARY_LOAD, library->address);
	}
	if (!picture->partial)
		merge_remove_the_rest(registry, time_ns);
	size_t added = 0;
	FOR_EACH (library, picture->libraries, picture->count) {
		if (!library->description || find_library(registry, library->address))
			continue;
		merge_add(registry, &library->description->facts, time_ns);
		added++;
	}
	return added;
}
