#include "libattach/profile/space.h"

#include <stdlib.h>
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/unwind/go.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define SPARE_FRAMES 2 // For the mark of truncation, and for one that the caller adds.
#define ENTRY_CODE_SIZE 64

struct region {
	struct mapping mapping; // It owns the name.
	bool is_resolved;
	struct image *image; // Or NULL.
	uint64_t bias;
};

void space_init(struct space *space, struct images *images, struct latt_process *process)
{
	*space = (struct space){ images, process, .has_changed = true };
}

static void forget_libraries(struct space *space)
{
	modules_deinit(&space->modules);
	free(space->loader.libraries);
	free(space->library_images);
}

void space_deinit(struct space *space)
{
	forget_libraries(space);
	FOR_EACH (region, space->regions, space->count)
		free((char *)region->mapping.name);
	free(space->regions);
	perf_map_deinit(&space->jit);
	*space = (struct space){ 0 };
}

static void append(struct space *space, struct region region)
{
	char *name = strdup(region.mapping.name);
	struct region *slot = name ? ARRAY_APPEND(space->regions, space->count) : NULL;
	if (!slot) {
		free(name);
		space->images->profile->fault = "out of memory";
		return;
	}
	*slot = region;
	slot->mapping.name = name;
	space->has_changed = true;
}

void space_add_mapping(struct space *space, const struct mapping *mapping)
{
	size_t kept = 0;
	FOR_EACH (region, space->regions, space->count) {
		if (region->mapping.start < mapping->end && mapping->start < region->mapping.end)
			free((char *)region->mapping.name);
		else
			space->regions[kept++] = *region;
	}
	space->has_changed |= kept < space->count;
	space->count = kept;
	if (mapping->inode || *mapping->name == '[')
		append(space, (struct region){ *mapping });
}

static bool has_mapping(const struct space *space, const struct mapping *mapping)
{
	FOR_EACH (region, space->regions, space->count)
		if (region->mapping.start == mapping->start &&
		    region->mapping.end == mapping->end && region->mapping.inode == mapping->inode)
			return true;
	return false;
}

void space_read_maps(struct space *space)
{
	if (!space->process)
		return;
	maps_forget(space->process);
	const struct maps *maps = maps_get(space->process);
	if (!maps)
		return;
	FOR_EACH (mapping, maps->mappings, maps->count)
		if (mapping->executable && !has_mapping(space, mapping))
			space_add_mapping(space, mapping);
}

void space_inherit(struct space *space, const struct space *parent)
{
	FOR_EACH (region, parent->regions, parent->count)
		append(space, *region);
}

static bool overlaps_any(const struct library *libraries, size_t count, const struct library *other)
{
	FOR_EACH (library, libraries, count)
		if (library->start < other->end && other->start < library->end)
			return true;
	return false;
}

// Nobody tells us of an unmapping, so where two libraries clash the newer is right.
static size_t list_libraries(struct space *space, struct library *libraries, struct image **images)
{
	size_t count = 0;
	for (size_t i = space->count; i--;) {
		struct region *region = &space->regions[i];
		if (!region->is_resolved)
			region->image = images_find(space->images, space->process, &region->mapping,
						    &region->bias);
		region->is_resolved = true;
		if (!region->image)
			continue;
		struct library library = region->image->library;
		library.entry.bias = region->bias;
		library.start += region->bias;
		library.end += region->bias;
		if (library.start < library.end && !overlaps_any(libraries, count, &library)) {
			images[count] = region->image;
			libraries[count++] = library;
		}
	}
	return count;
}

static bool has_libraries(const struct space *space, const struct library *libraries, size_t count)
{
	for (size_t i = 0; i < count && count == space->loader.count; i++)
		if (libraries[i].elf != space->loader.libraries[i].elf ||
		    libraries[i].start != space->loader.libraries[i].start)
			return false;
	return count == space->loader.count && space->modules.dwfl;
}

bool space_prepare(struct space *space)
{
	space->loader.process = space->process ?: space->images->process;
	if (!space->has_changed)
		return true;
	maps_forget(space->loader.process);
	struct library *libraries = calloc(space->count + 1, sizeof(*libraries));
	struct image **images = calloc(space->count + 1, sizeof(struct image *));
	size_t count = libraries && images ? list_libraries(space, libraries, images) : 0;
	space->has_changed = !libraries || !images;
	if (space->has_changed || has_libraries(space, libraries, count)) {
		free(libraries);
		free(images);
		return !space->has_changed;
	}
	forget_libraries(space);
	space->loader.libraries = libraries;
	space->loader.count = count;
	space->library_images = images;
	space->generation++;
	struct latt_error *error = modules_init(&space->modules, &space->loader);
	if (error)
		modules_deinit(&space->modules);
	space->has_changed = error;
	latt_error_destroy(error);
	return !space->has_changed;
}

// Its address is no part of the name: a JIT's are many, and mean nothing afterwards.
static uint32_t name_stray_code(struct space *space, uint64_t address)
{
	struct profile *profile = space->images->profile;
	const char *function = perf_map_find(&space->jit, address), *library = NULL;
	FOR_EACH (region, space->regions, function ? 0 : space->count)
		if (address >= region->mapping.start && address < region->mapping.end)
			library = region->mapping.name;
	return profile_add_frame(
		profile,
		(struct profile_frame){ profile_add_text(profile, function ?: "[unknown]"),
					profile_add_text(profile, function ? "[jit]" : library) });
}

bool space_is_entry_code(struct space *space, uint64_t address)
{
	const struct library *library = loader_library_at(&space->loader, address);
	const Elf64_Ehdr *header = library && library->elf ? elf64_getehdr(library->elf) : NULL;
	return header && header->e_entry && has_prefix(path_base_name(library->path), "ld-") &&
	       address - library->entry.bias - header->e_entry < ENTRY_CODE_SIZE;
}

size_t space_name_stack(struct space *space, const uint64_t *addresses, size_t count,
			bool truncated, uint32_t *frames)
{
	if (!space_prepare(space)) {
		space->images->profile->fault = "out of memory";
		return 0;
	}
	size_t depth = 0;
	bool has_read_jit = false;
	FOR_EACH (address, addresses, count) {
		if (depth + SOURCE_MAX_PLACES + SPARE_FRAMES > PROFILE_MAX_DEPTH) {
			truncated = true;
			break;
		}
		const struct library *library = loader_library_at(&space->loader, *address);
		if (!library) {
			if (!has_read_jit)
				perf_map_update(&space->jit, space->process);
			has_read_jit = true;
			frames[depth++] = name_stray_code(space, *address);
			continue;
		}
		struct named named = images_name(
			space->images, space->library_images[library - space->loader.libraries],
			*address - library->entry.bias);
		FOR_EACH (frame, named.frames, named.count)
			frames[depth++] = *frame;
		if (truncated && named.count &&
		    go_is_stack_root(profile_function(space->images->profile, frames[depth - 1])))
			return depth;
	}
	if (truncated)
		frames[depth++] =
			profile_add_named_frame(space->images->profile, PROFILE_TRUNCATED);
	return depth;
}
