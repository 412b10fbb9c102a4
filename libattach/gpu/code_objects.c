// The host may be unable to read a loaded code object, which is in the GPU's memory. So kernels
// come from the file or the buffer that it was loaded from.
#include <elf.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "libattach/base/scope.h"
#include "libattach/gpu/gpu.h"
#include "libattach/process/files.h"
#include "libattach/symbols/readable.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define MAX_CODE_OBJECTS 65536
#define MAX_TABLE_SIZE (256 << 20)
#define MAX_KERNELS (1 << 20) // In all.
#define WALK_TRIES 5
#define STT_KERNEL_V2 10 // Later versions mark a kernel by a variable, NAME.kd.

struct source {
	struct latt_process *process;
	int fd; // -1 for the process's memory.
	uint64_t offset, size;
};

// Returns memory to be freed, with a NUL after it; or NULL.
static void *read_part(const struct source *source, uint64_t offset, uint64_t size)
{
	if (size > MAX_TABLE_SIZE || offset > source->size || size > source->size - offset)
		return NULL;
	char *part = calloc(1, size + 1);
	uint64_t at = source->offset + offset;
	if (part && (source->fd < 0 ? read_bytes(&source->process->reader, at, part, size)
				    : pread(source->fd, part, size, (off_t)at) == (ssize_t)size))
		return part;
	free(part);
	return NULL;
}

static void decode_percents(char *text)
{
	char *to = text;
	for (; *text; text++) {
		char digits[3] = { 0 }, *end = digits;
		if (*text == '%' && text[1])
			memcpy(digits, text + 1, 2);
		long value = strtol(digits, &end, 16);
		*to++ = end == digits + 2 ? (char)value : *text;
		text += end == digits + 2 ? 2 : 0;
	}
	*to = '\0';
}

// "file:///path#offset=N&size=N" or "memory://PID#offset=N&size=N". A file may have no range.
static bool open_source(const char *uri, struct source *source)
{
	AUTO_FREE char *path = strdup(uri);
	char *range = path ? strchr(path, '#') : NULL;
	const char *size = range ? strstr(range, "&size=") : NULL;
	bool ranged = size && has_prefix(range, "#offset=");
	source->offset = ranged ? strtoull(range + strlen("#offset="), NULL, 0) : 0;
	source->size = ranged ? strtoull(size + strlen("&size="), NULL, 0) : INT64_MAX;
	if (!path || !has_prefix(uri, "file://"))
		return ranged && has_prefix(uri, "memory://");
	path[strcspn(path, "#")] = '\0';
	decode_percents(path);
	source->fd = files_open(source->process, path + strlen("file://"));
	return source->fd >= 0;
}

static bool read_kernels(const struct source *source, const Elf64_Shdr *table,
			 const Elf64_Shdr *names, uint64_t bias, size_t room, struct pool *pool,
			 struct latt_gpu_code_object *code)
{
	AUTO_FREE Elf64_Sym *symbols = read_part(source, table->sh_offset, table->sh_size);
	AUTO_FREE char *strings = read_part(source, names->sh_offset, names->sh_size);
	if (!symbols || !strings)
		return false;
	code->kernels = POOL_ARRAY(pool, const struct latt_gpu_kernel *, 1);
	FOR_EACH (symbol, symbols, table->sh_size / sizeof(*symbols)) {
		if (symbol->st_name >= names->sh_size || !symbol->st_shndx)
			continue;
		const char *name = strings + symbol->st_name;
		size_t length = strnlen(name, MAX_STRING_LENGTH);
		bool descriptor = length > 3 && strcmp(name + length - 3, ".kd") == 0;
		if (!descriptor && ELF64_ST_TYPE(symbol->st_info) != STT_KERNEL_V2)
			continue;
		AUTO_FREE char *stem = strndup(name, descriptor ? length - 3 : length);
		struct latt_gpu_kernel *kernel =
			code->kernel_count < room
				? POOL_APPEND(pool, code->kernels, code->kernel_count,
					      struct latt_gpu_kernel)
				: NULL;
		if (!kernel)
			return false;
		*kernel = (struct latt_gpu_kernel){ readable_name(pool, stem),
						    bias + symbol->st_value };
	}
	return true;
}

static bool read_image(const struct source *source, uint64_t bias, size_t room, struct pool *pool,
		       struct latt_gpu_code_object *code)
{
	AUTO_FREE Elf64_Ehdr *header = read_part(source, 0, sizeof(*header));
	if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_machine != EM_AMDGPU)
		return false;
	AUTO_FREE Elf64_Phdr *segments =
		read_part(source, header->e_phoff, header->e_phnum * sizeof(*segments));
	uint64_t low = UINT64_MAX, high = 0;
	FOR_EACH (segment, segments, header->e_phnum)
		if (segment->p_type == PT_LOAD) {
			low = LESSER(low, segment->p_vaddr);
			high = GREATER(high, segment->p_vaddr + segment->p_memsz);
		}
	if (low < high) {
		code->address = bias + low;
		code->size = (int64_t)(high - low);
	}
	AUTO_FREE Elf64_Shdr *sections =
		read_part(source, header->e_shoff, header->e_shnum * sizeof(*sections));
	FOR_EACH (section, sections, header->e_shnum)
		if (section->sh_type == SHT_DYNSYM && section->sh_link < header->e_shnum)
			return read_kernels(source, section, &sections[section->sh_link], bias,
					    room, pool, code);
	return false;
}

// Returns false if the list changed under us, or is damaged.
static bool walk(struct latt_process *process, uint64_t r_debug, struct pool *pool,
		 struct latt_gpu *gpu, const char **gap_ret)
{
	struct r_debug list;
	if (!READ_VALUE(&process->reader, r_debug, &list))
		return false;
	struct link_map entry;
	size_t room = MAX_KERNELS;
	for (void *at = list.r_map, *previous = NULL; at; previous = at, at = entry.l_next) {
		if (gpu->code_object_count == MAX_CODE_OBJECTS ||
		    !READ_VALUE(&process->reader, (uint64_t)at, &entry) || entry.l_prev != previous)
			return false;
		AUTO_FREE char *uri = process_read_string(process, (uint64_t)entry.l_name);
		struct latt_gpu_code_object *code =
			uri ? POOL_APPEND(pool, gpu->code_objects, gpu->code_object_count,
					  struct latt_gpu_code_object)
			    : NULL;
		if (!code)
			return false;
		*code = (struct latt_gpu_code_object){ pool_copy_text(pool, uri), entry.l_addr,
						       LATT_UNKNOWN };
		struct source source = { process, -1 };
		if (!open_source(uri, &source) ||
		    !read_image(&source, entry.l_addr, room, pool, code))
			*gap_ret = "what a code object was loaded from is gone, so its kernels are "
				   "unknown";
		close_if_open(&source.fd);
		room -= code->kernel_count;
	}
	return list.r_state == RT_CONSISTENT;
}

const char *gpu_read_code_objects(struct latt_process *process, uint64_t r_debug, struct pool *pool,
				  struct latt_gpu *gpu)
{
	size_t before = gpu->code_object_count;
	for (int tries = 0; tries < WALK_TRIES; tries++) {
		const char *gap = NULL;
		gpu->code_object_count = before;
		if (walk(process, r_debug, pool, gpu, &gap))
			return gap;
	}
	return "the list of code objects keeps changing, or is damaged";
}
