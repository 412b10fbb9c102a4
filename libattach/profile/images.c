#include "libattach/profile/images.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "libattach/base/array.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/process/files.h"
#include "libattach/symbols/module_elf.h"
#include "libattach/symbols/readable.h"
#include "proto/macros.h"

void images_init(struct images *images, struct profile *profile, struct latt_process *process)
{
	*images = (struct images){ profile, process,
				   openat(process->live_directory, "root", O_PATH | O_CLOEXEC) };
}

static void image_destroy(struct image *image)
{
	if (!image)
		return;
	modules_deinit(&image->modules);
	elf_end(image->library.elf);
	free(image->library.path);
	intern_deinit(&image->addresses);
	free(image->names);
	free(image);
}

void images_deinit(struct images *images)
{
	FOR_EACH (image, images->each, images->count)
		image_destroy(*image);
	free(images->each);
	intern_deinit(&images->keys);
	pool_deinit(&images->pool);
	if (images->profile)
		close_if_open(&images->root);
}

static bool read_file(const struct reader *reader, uint64_t address, void *buffer, size_t size)
{
	const struct image *image = (const struct image *)reader;
	const Elf64_Phdr *segment = elf_segment_holding(&image->segments, address);
	size_t file_size = 0;
	const char *bytes = elf_rawfile(image->library.elf, &file_size);
	uint64_t offset = segment ? address - segment->p_vaddr + segment->p_offset : UINT64_MAX;
	if (offset > file_size || size > file_size - offset)
		return false;
	memcpy(buffer, bytes + offset, size);
	return true;
}

static bool is_code(const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && segment->p_flags & PF_X;
}

static void read_segments(struct image *image)
{
	struct elf_segments *segments = &image->segments;
	struct library *library = &image->library;
	library->start = UINT64_MAX;
	while (segments->count < ARRAY_SIZE(segments->headers) &&
	       gelf_getphdr(library->elf, (int)segments->count,
			    &segments->headers[segments->count])) {
		const Elf64_Phdr *segment = &segments->headers[segments->count++];
		// As libdwfl reckons it.
		if (segment->p_type == PT_LOAD && library->start == UINT64_MAX)
			library->start = segment->p_vaddr & -GREATER(segment->p_align, 1);
		if (is_code(segment))
			library->end = GREATER(library->end, segment->p_vaddr + segment->p_memsz);
	}
}

// Takes `elf`, which may be NULL.
static struct image *image_create(struct images *images, Elf *elf, const char *name)
{
	struct image *image = elf ? calloc(1, sizeof(*image)) : NULL;
	if (!image) {
		elf_end(elf);
		return NULL;
	}
	image->reader.read = read_file;
	image->library.elf = elf;
	image->library.path = strndup(name, file_path_length(name));
	read_segments(image);
	image->loader =
		(struct loader){ images->process, .count = 1, .libraries = &image->library };
	struct latt_error *error = modules_init(&image->modules, &image->loader);
	image->modules.use_debug_files = true;
	if (!error && image->library.path && image->library.start < image->library.end)
		return image;
	latt_error_destroy(error);
	image_destroy(image);
	return NULL;
}

static bool still_has(struct latt_process *process, const struct mapping *mapping)
{
	struct mapping now;
	return process && maps_query(process, mapping->start, &now) && now.inode == mapping->inode;
}

static int open_file(const struct images *images, struct latt_process *process,
		     const struct mapping *mapping)
{
	int fd =
		mapping->inode ? files_open_under(images->root, mapping->name, mapping->inode) : -1;
	return fd < 0 && still_has(process, mapping) ? files_open_mapped(process, mapping->start)
						     : fd;
}

static Elf *read_from_memory(struct latt_process *process, const struct mapping *mapping)
{
	const struct library library = { .entry.bias = mapping->start - mapping->offset,
					 .start = mapping->start };
	AUTO_CLOSE int fd = -1;
	return module_elf_open(process, &library, NULL, &fd);
}

static struct image *find_or_open(struct images *images, struct latt_process *process,
				  const struct mapping *mapping)
{
	AUTO_CLOSE int fd = open_file(images, process, mapping);
	struct stat file = { 0 };
	if (fd >= 0)
		fstat(fd, &file);
	char key[PATH_MAX + 64];
	snprintf(key, sizeof(key), "%lx %lx %lx %lx %s", mapping->inode, file.st_dev,
		 file.st_mtim.tv_sec, file.st_mtim.tv_nsec, mapping->name);
	uint32_t known = intern_find(&images->keys, key, strlen(key));
	if (known < images->count)
		return images->each[known];
	if (fd < 0 && !still_has(process, mapping))
		return NULL;
	struct image **slot = ARRAY_APPEND(images->each, images->count);
	if (!slot || intern_add(&images->keys, key, strlen(key)) == INTERN_NONE) {
		images->profile->fault = "out of memory";
		return NULL;
	}
	Elf *elf = fd < 0 ? read_from_memory(process, mapping) : module_elf_of(take_fd(&fd));
	*slot = image_create(images, elf, mapping->name);
	return *slot;
}

struct image *images_find(struct images *images, struct latt_process *process,
			  const struct mapping *mapping, uint64_t *bias_ret)
{
	if (!mapping->inode && strcmp(mapping->name, "[vdso]") != 0)
		return NULL;
	struct image *image = find_or_open(images, process, mapping);
	if (!image)
		return NULL;
	FOR_EACH (segment, image->segments.headers, image->segments.count) {
		if (is_code(segment) &&
		    mapping->offset >= ALIGN_DOWN(segment->p_offset, CPU_PAGE_SIZE) &&
		    mapping->offset < segment->p_offset + segment->p_filesz) {
			*bias_ret = mapping->start - mapping->offset + segment->p_offset -
				    segment->p_vaddr;
			return image;
		}
	}
	return NULL;
}

static bool is_build(const struct image *image, const char *build_id)
{
	char own[BUILD_ID_TEXT_SIZE];
	return image && strcmp(elf_build_id(&image->reader, &image->segments, own) ? own : "",
			       build_id) == 0;
}

struct image *images_find_build(struct images *images, struct latt_process *process,
				const char *path, const char *build_id, uint64_t bias)
{
	AUTO_CLOSE int fd = files_open_under(images->root, path, 0);
	struct stat file;
	struct image *image = NULL;
	if (fd >= 0 && fstat(fd, &file) == 0)
		image = find_or_open(images, NULL,
				     &(struct mapping){ .inode = file.st_ino, .name = path });
	if (is_build(image, build_id))
		return image;
	// It has been replaced, or its path is relative.
	struct maps *maps = process ? maps_read(process->live_directory) : NULL;
	uint64_t found = 0;
	image = NULL;
	FOR_EACH (mapping, maps ? maps->mappings : NULL, maps ? maps->count : 0) {
		if (mapping->executable && mapping->start >= bias) {
			maps_forget(process);
			image = images_find(images, process, mapping, &found);
			break;
		}
	}
	maps_destroy(maps);
	return found == bias && is_build(image, build_id) ? image : NULL;
}

const struct symbol_table *images_symbols(struct image *image)
{
	struct module *module = modules_at(&image->modules, image->library.start);
	return module ? module_symbols(module) : NULL;
}

static const char *name_by_start(struct pool *pool, const struct image *image, uint64_t address)
{
	uint64_t start, end;
	if (!module_function_range(&image->reader, &image->segments, address, &start, &end))
		start = address;
	// Assembly often gives a function no size.
	struct module *module = image->modules.each[0];
	const struct symbol *symbol =
		module ? symbol_table_before(module_symbols(module), address) : NULL;
	if (symbol && !symbol->size && symbol->address == start)
		return symbol->name;
	char name[NAME_MAX + 32];
	snprintf(name, sizeof(name), "%s+0x%lx", basename(image->library.path), start);
	return pool_copy_text(pool, name);
}

static struct named look_up(struct images *images, struct image *image, uint64_t address)
{
	struct module *module = modules_at(&image->modules, address);
	const struct symbol *symbol = module ? module_symbol_at(module, address) : NULL;
	struct source_place places[SOURCE_MAX_PLACES];
	places[0] = (struct source_place){ 0 };
	size_t count = module ? module_find_source(module, address, places) : 0;
	count = GREATER(count, 1);
	// The symbol has a C++ function's full name, and the public one of its aliases.
	if (symbol)
		places[count - 1].function = symbol->name;

	struct profile *profile = images->profile;
	struct pool scratch = { 0 };
	uint32_t *frames = POOL_ARRAY(&images->pool, uint32_t, count);
	for (size_t i = 0; frames && i < count; i++) {
		const char *function =
			places[i].function ?: name_by_start(&scratch, image, address);
		frames[i] = profile_add_frame(
			profile,
			(struct profile_frame){
				profile_add_text(profile, readable_name(&scratch, function)),
				profile_add_text(profile, image->library.path),
				profile_add_text(profile, places[i].file),
				(uint32_t)GREATER(places[i].line, 0) });
	}
	if (!frames || scratch.failed)
		profile->fault = "out of memory";
	pool_deinit(&scratch);
	return (struct named){ frames ? count : 0, frames };
}

struct named images_name(struct images *images, struct image *image, uint64_t address)
{
	uint32_t id = intern_add(&image->addresses, &address, sizeof(address));
	if (id < image->name_count)
		return image->names[id];
	struct named *named =
		id == image->name_count ? ARRAY_APPEND(image->names, image->name_count) : NULL;
	if (!named) {
		images->profile->fault = "out of memory";
		return (struct named){ 0 };
	}
	*named = look_up(images, image, address);
	return *named;
}
