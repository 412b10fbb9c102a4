#include "libattach/loader/calibrate.h"

#include <link.h>
#include <pthread.h>
#include <string.h>

#include "arch/engine.h"
#include "libattach/base/scope.h"
#include "proto/hash.h"
#include "proto/macros.h"

#define MIN_STRIDE 64
#define MAX_STRIDE 256
#define MAX_RTLD_GLOBAL_SIZE 16384
#define FIRST_PHDR_OFFSET 512 // l_info, which comes before, is longer than this.
#define LINK_MAP_TYPE_BITS 2
#define SLOTINFO_HEADER 16
#define SLOTINFO_SIZE 16

struct calibration {
	struct loader *loader;
	const struct reader *reader;
	struct glibc_layout found;
	uint64_t libc_map, libc_tls_module;
	size_t global_size;
	char global[MAX_RTLD_GLOBAL_SIZE];
};

static bool is_recursive_mutex(const char *copy)
{
	return int_at(copy, offsetof(pthread_mutex_t, __data.__kind)) == PTHREAD_MUTEX_RECURSIVE_NP;
}

// After the slots come their count and at least two recursive locks; after those, the count of
// libraries ever added.
static void find_namespace_stride(struct calibration *c)
{
	for (size_t stride = MIN_STRIDE; stride <= MAX_STRIDE; stride += 8) {
		size_t end = GLIBC_NAMESPACES * stride, lock = end + sizeof(uint64_t);
		if (lock + 4 * sizeof(pthread_mutex_t) > c->global_size)
			return;
		if (word_at(c->global, end) - 1 >= GLIBC_NAMESPACES ||
		    !is_recursive_mutex(c->global + lock) ||
		    !is_recursive_mutex(c->global + lock + sizeof(pthread_mutex_t)))
			continue;
		size_t locks =
			2 + is_recursive_mutex(c->global + lock + 2 * sizeof(pthread_mutex_t));
		c->found.namespace_stride = stride;
		c->found.load_lock = c->found.rtld_global + lock;
		c->loader->load_count = c->found.load_lock + locks * sizeof(pthread_mutex_t);
		return;
	}
}

// The struct may end short of what we would like to see, just before an unmapped page.
static size_t read_link_map(const struct calibration *c, uint64_t address, char *map)
{
	size_t size = LINK_MAP_MAX_SIZE;
	while (size > FIRST_PHDR_OFFSET && !read_bytes(c->reader, address, map, size))
		size -= 64;
	return size > FIRST_PHDR_OFFSET ? size : 0;
}

static void find_phdr(struct calibration *c, const struct link_entry *entry)
{
	Elf64_Ehdr header;
	char map[LINK_MAP_MAX_SIZE];
	if (!READ_VALUE(c->reader, entry->bias, &header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return;
	size_t size = read_link_map(c, entry->address, map);
	for (size_t at = FIRST_PHDR_OFFSET; at + LINK_MAP_PHDR_TO_FLAGS + 4 <= size; at += 8) {
		if (word_at(map, at) == entry->bias + header.e_phoff &&
		    (uint16_t)int_at(map, at + LINK_MAP_PHDR_TO_PHNUM) == header.e_phnum) {
			c->found.link_map_phdr = at;
			return;
		}
	}
}

// The vDSO is born relocated, and nothing before l_relocated is ever set for it but its type.
static void find_relocated_bit(struct calibration *c, const struct link_entry *vdso)
{
	uint32_t flags = 0;
	READ_VALUE(c->reader, vdso->address + c->found.link_map_phdr + LINK_MAP_PHDR_TO_FLAGS,
		   &flags);
	flags = (flags & 0xff) >> LINK_MAP_TYPE_BITS << LINK_MAP_TYPE_BITS;
	if (flags)
		c->found.link_map_relocated_bit = (uint64_t)__builtin_ctz(flags);
}

static void find_tls_fields(struct calibration *c, const struct link_entry *libc)
{
	struct elf_segments segments;
	char map[LINK_MAP_MAX_SIZE];
	elf_segments_read_at(c->reader, libc->bias, &segments);
	const Elf64_Phdr *tls = elf_segment_find(&segments, PT_TLS);
	size_t size = tls ? read_link_map(c, libc->address, map) : 0;
	for (size_t at = FIRST_PHDR_OFFSET; at + LINK_MAP_TLS_IMAGE_TO_MODULE + 8 <= size;
	     at += 8) {
		if (word_at(map, at) == libc->bias + tls->p_vaddr &&
		    word_at(map, at + LINK_MAP_TLS_IMAGE_TO_SIZE) == tls->p_memsz) {
			c->found.link_map_tls_image = at;
			c->libc_map = libc->address;
			c->libc_tls_module = word_at(map, at + LINK_MAP_TLS_IMAGE_TO_MODULE);
			return;
		}
	}
}

static bool learn_from(void *context, const struct link_entry *entry)
{
	struct calibration *c = context;
	struct loader *loader = c->loader;
	if (!c->found.link_map_phdr && entry->bias)
		find_phdr(c, entry);
	if (c->found.link_map_phdr && entry->bias && entry->bias == loader->process->vdso)
		find_relocated_bit(c, entry);
	struct elf_dynamic dynamic;
	if (!elf_dynamic_read(c->reader, entry->bias, entry->dynamic, &dynamic) ||
	    !dynamic.soname || !read_string_equals(c->reader, dynamic.soname, "libc.so.6"))
		return true;
	loader->libc = dynamic;
	find_tls_fields(c, entry);
	return false;
}

// It is the one pointer near the end of _rtld_global whose slot for libc's module names libc.
static void find_slotinfo_list(struct calibration *c)
{
	for (size_t at = ALIGN_DOWN(c->global_size, 8) - 8;
	     at > GLIBC_NAMESPACES * c->found.namespace_stride; at -= 8) {
		uint64_t list = word_at(c->global, at);
		uint64_t slot = list + SLOTINFO_HEADER + c->libc_tls_module * SLOTINFO_SIZE;
		// The word before it is the highest module id.
		if (list && word_at(c->global, at - 8) - c->libc_tls_module < MAX_LIBRARIES &&
		    read_word_or_0(c->reader, slot + 8) == c->libc_map) {
			c->found.tls_slotinfo_list = c->found.rtld_global + at;
			return;
		}
	}
}

// _dl_get_tls_static_info loads the size and the alignment. The size used to lie between the list
// and the bytes used, and has moved elsewhere since.
static void find_static_tls(struct calibration *c)
{
	uint64_t size = 0, loads[2];
	uint64_t function =
		elf_symbol_find(c->reader, &c->loader->rtld, "_dl_get_tls_static_info", &size);
	if (arch_find_references(c->reader, function, size, REFERENCE_DATA, loads, 2) != 2)
		return;
	c->found.tls_static_size = LESSER(loads[0], loads[1]);
	uint64_t after_list = c->found.tls_slotinfo_list + 2 * sizeof(uint64_t);
	c->found.tls_static_used = after_list + (c->found.tls_static_size == after_list ? 8 : 0);
}

static void calibrate(struct loader *loader)
{
	AUTO_FREE struct calibration *c = malloc(sizeof(*c));
	if (!c)
		return;
	*c = (struct calibration){ loader, &loader->process->reader, loader->layout };
	uint64_t global_size = 0;
	elf_symbol_find(c->reader, &loader->rtld, "_rtld_global", &global_size);
	c->global_size = LESSER(global_size, sizeof(c->global));
	if (c->global_size < (size_t)GLIBC_NAMESPACES * MIN_STRIDE ||
	    !read_bytes(c->reader, c->found.rtld_global, c->global, c->global_size))
		return;
	c->found.r_brk =
		read_word_or_0(c->reader, c->found.r_debug + offsetof(struct r_debug, r_brk));

	// This walk has only the public fields to go by, so it sees the default namespace.
	link_map_walk(c->reader, &loader->layout, learn_from, c);
	if (!c->found.link_map_phdr)
		return;
	// With no vDSO: the one bit that was ever put in before it came with DT_RELR.
	if (!c->found.link_map_relocated_bit)
		c->found.link_map_relocated_bit =
			LINK_MAP_TYPE_BITS +
			elf_defines_version(c->reader, &loader->libc, "GLIBC_ABI_DT_RELR");
	find_namespace_stride(c);
	if (c->libc_tls_module)
		find_slotinfo_list(c);
	if (c->found.tls_slotinfo_list)
		find_static_tls(c);
	loader->layout = c->found;
}

void calibrate_loader(struct loader *loader)
{
	struct page_cache cache;
	process_cache_begin(loader->process, &cache);
	calibrate(loader);
	process_cache_end(loader->process);
}

// Additions are counted. With none, a removal shows in its namespace's count of libraries. We read
// the additions on both sides of those, or one in between could hide the removal that follows it.
uint64_t calibrate_change_count(const struct loader *loader)
{
	const struct reader *reader = &loader->process->reader;
	const struct glibc_layout *layout = &loader->layout;
	uint64_t hash = hash_word(0, read_word_or_0(reader, loader->load_count));
	char slots[GLIBC_NAMESPACES * MAX_STRIDE];
	if (!layout->namespace_stride || !read_bytes(reader, layout->rtld_global, slots,
						     GLIBC_NAMESPACES * layout->namespace_stride))
		return 0;
	for (size_t i = 0; i < GLIBC_NAMESPACES; i++)
		hash = hash_word(hash,
				 int_at(slots, i * layout->namespace_stride + sizeof(uint64_t)));
	return hash_word(hash, read_word_or_0(reader, loader->load_count));
}
