// A made-up process for the walkers: one block of memory, and everything else unmapped.
#pragma once

#include <link.h>

#include "libattach/core/layout.h"
#include "libattach/core/reader.h"
#include "tests/unit/unit.h"

#define FAKE_BASE 0x100000ULL
#define FAKE_UNMAPPED 0x9000000ULL
#define FAKE_STRIDE 160ULL

struct fake_process {
	struct reader reader;
	struct glibc_layout layout;
	size_t used;
	unsigned char memory[1 << 20];
};

static inline bool fake_read(const struct reader *reader, uint64_t address, void *buffer,
			     size_t size)
{
	const struct fake_process *fake = (const struct fake_process *)reader;
	uint64_t offset = address - FAKE_BASE;
	if (offset > sizeof(fake->memory) || size > sizeof(fake->memory) - offset)
		return false;
	memcpy(buffer, fake->memory + offset, size);
	return true;
}

static inline void fake_write(struct fake_process *fake, uint64_t address, const void *data,
			      size_t size)
{
	memcpy(fake->memory + (address - FAKE_BASE), data, size);
}

static inline void fake_set(struct fake_process *fake, uint64_t address, uint64_t word)
{
	fake_write(fake, address, &word, sizeof(word));
}

static inline uint64_t fake_allocate(struct fake_process *fake, size_t size)
{
	uint64_t address = FAKE_BASE + fake->used;
	fake->used += ALIGN_UP(size, 64);
	assert_true(fake->used <= sizeof(fake->memory));
	return address;
}

static inline int fake_set_up(void **state)
{
	struct fake_process *fake = *state = map_zeros(sizeof(*fake), MAP_PRIVATE);
	fake->reader.read = fake_read;
	fake->layout = (struct glibc_layout){
		.namespace_stride = FAKE_STRIDE,
		.link_map_phdr = 704,
		.link_map_tls_image = 1096,
		.link_map_relocated_bit = 3,
		.pthread_list = 704,
	};
	fake->layout.r_debug = fake_allocate(fake, 2 * sizeof(struct r_debug));
	fake->layout.rtld_global = fake_allocate(fake, (GLIBC_NAMESPACES + 1) * FAKE_STRIDE);
	fake_set(fake, fake->layout.rtld_global + GLIBC_NAMESPACES * FAKE_STRIDE, 3);
	return 0;
}

static inline int fake_tear_down(void **state)
{
	return munmap(*state, sizeof(struct fake_process));
}

#define FAKE_TEST(test) cmocka_unit_test_setup_teardown(test, fake_set_up, fake_tear_down)
#define NEXT_OF(map) ((map) + offsetof(struct link_map, l_next))
#define PREVIOUS_OF(map) ((map) + offsetof(struct link_map, l_prev))

static inline uint64_t fake_namespace(const struct fake_process *fake, uint64_t id)
{
	return fake->layout.rtld_global + id * FAKE_STRIDE;
}

// Appends a library to a namespace, and returns its link map.
static inline uint64_t fake_load(struct fake_process *fake, uint64_t namespace_id, const char *name)
{
	uint64_t map = fake_allocate(fake, LINK_MAP_MAX_SIZE);
	uint64_t text = fake_allocate(fake, strlen(name) + 1);
	fake_write(fake, text, name, strlen(name) + 1);
	fake_set(fake, map + offsetof(struct link_map, l_addr), FAKE_UNMAPPED + map);
	fake_set(fake, map + offsetof(struct link_map, l_name), text);
	fake_set(fake, map + LINK_MAP_REAL, map);
	fake_set(fake, map + LINK_MAP_NAMESPACE, namespace_id);
	uint64_t link = fake_namespace(fake, namespace_id), last = 0;
	for (uint64_t at; (at = read_word_or_0(&fake->reader, link)); link = NEXT_OF(at))
		last = at;
	fake_set(fake, link, map);
	fake_set(fake, PREVIOUS_OF(map), last);
	return map;
}

static inline void fake_unload(struct fake_process *fake, uint64_t map)
{
	uint64_t next = read_word_or_0(&fake->reader, NEXT_OF(map));
	uint64_t previous = read_word_or_0(&fake->reader, PREVIOUS_OF(map));
	uint64_t id = read_word_or_0(&fake->reader, map + LINK_MAP_NAMESPACE);
	fake_set(fake, previous ? NEXT_OF(previous) : fake_namespace(fake, id), next);
	if (next)
		fake_set(fake, PREVIOUS_OF(next), previous);
}
