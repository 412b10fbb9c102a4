#include "libattach/core/runtime.h"

#include <string.h>

#include "cpu.h"
#include "proto/macros.h"
#include "proto/strings.h"

// How far into a function its first test is sought.
#define TEST_SEARCH_SIZE 64

bool runtime_image_read(struct runtime_image *image)
{
	return !image->entry.proxy && elf_dynamic_read(image->reader, image->entry.bias,
						       image->entry.dynamic, &image->dynamic);
}

static bool fits(const struct runtime_row *row, const struct runtime_image *image)
{
	if (row->stem && !(image->path && has_prefix(path_base_name(image->path), row->stem)))
		return false;
	return runtime_symbol(image, row->mark);
}

const struct runtime_row *runtime_find_row(const struct runtime_image *image,
					   const struct runtime_row *rows)
{
	for (const struct runtime_row *row = rows; row->name; row++)
		if (fits(row, image))
			return row;
	return NULL;
}

enum latt_runtime_state runtime_read_state(const struct runtime_row *row,
					   const struct runtime_image *image,
					   const struct runtime_facts *facts)
{
	return row->state ? row->state(image, facts) : LATT_RUNTIME_UNKNOWN;
}

struct runtime_run runtime_read_run(const struct runtime_row *row,
				    const struct runtime_image *image,
				    const struct runtime_facts *facts,
				    enum latt_runtime_state state)
{
	struct runtime_run run = { LATT_UNKNOWN, LATT_UNKNOWN };
	if (row->run && state == LATT_RUNTIME_INITIALISED)
		row->run(image, facts, &run);
	return run;
}

void runtime_version_from_file_name(const char *name, struct runtime_facts *ret)
{
	name = path_base_name(name);
	while (*name && !has_prefix(name, ".so."))
		name++;
	name += *name ? strlen(".so.") : 0;
	size_t length = 0, dots = 0;
	for (; (name[length] >= '0' && name[length] <= '9') || name[length] == '.'; length++)
		dots += name[length] == '.';
	// A lone number is that of its interface.
	if (dots && length < sizeof(ret->version))
		memcpy(ret->version, name, length);
}

const char *runtime_state_name(enum latt_runtime_state state)
{
	static const char *const names[] = { [LATT_RUNTIME_LOADED] = "loaded",
					     [LATT_RUNTIME_INITIALISED] = "initialised",
					     [LATT_RUNTIME_FINALISED] = "finalised" };
	return state < ARRAY_SIZE(names) ? names[state] : NULL;
}

enum latt_runtime_state runtime_state_by_constructor(const struct runtime_image *image,
						     const struct runtime_facts *facts)
{
	if (!image->layout->link_map_phdr)
		return LATT_RUNTIME_UNKNOWN;
	return image->entry.init_called ? LATT_RUNTIME_INITIALISED : LATT_RUNTIME_LOADED;
}

enum latt_runtime_state runtime_pick_state(const struct runtime_image *image,
					   const struct runtime_facts *facts,
					   const enum latt_runtime_state *states, size_t count)
{
	uint32_t value;
	if (!facts->state_at || !READ_VALUE(image->reader, facts->state_at, &value) ||
	    value >= count)
		return LATT_RUNTIME_UNKNOWN;
	return states[value];
}

uint64_t runtime_symbol(const struct runtime_image *image, const char *name)
{
	return elf_symbol_find(image->reader, &image->dynamic, name, NULL);
}

uint64_t runtime_variable(const struct runtime_image *image, const char *name)
{
	struct link_entry program;
	uint64_t own = runtime_symbol(image, name), copy = 0;
	if (own && image->program && !image->entry.namespace_id &&
	    link_entry_read(image->reader, image->layout, image->program, &program))
		copy = link_entry_symbol(image->reader, &program, name);
	return copy ? copy : own;
}

bool runtime_owns(const struct runtime_image *image, uint64_t address, size_t size, uint32_t rights)
{
	struct elf_segments segments;
	return link_entry_segments(image->reader, &image->entry, &segments) &&
	       elf_segments_hold(&segments, address, size, rights);
}

static uint64_t tested_by(const struct runtime_image *image, const char *function)
{
	unsigned char code[TEST_SEARCH_SIZE];
	uint64_t address = runtime_symbol(image, function);
	if (!runtime_owns(image, address, sizeof(code), PF_R | PF_X) ||
	    !read_bytes(image->reader, address, code, sizeof(code)))
		return 0;
	return cpu_first_int_read(code, sizeof(code), address);
}

uint64_t runtime_tested_variable(const struct runtime_image *image, const char *function,
				 const char *other_function)
{
	uint64_t address = tested_by(image, function);
	bool agreed = address == tested_by(image, other_function);
	return agreed && runtime_owns(image, address, sizeof(int32_t), PF_R | PF_W) ? address : 0;
}

void runtime_version_from_text(const struct runtime_image *image, const char *name,
			       struct runtime_facts *ret)
{
	uint64_t size, address = elf_symbol_find(image->reader, &image->dynamic, name, &size);
	if (!address || !read_bytes(image->reader, address, ret->version,
				    LESSER(size, sizeof(ret->version) - 1)))
		*ret->version = '\0';
}

struct version_search {
	const struct runtime_image *image;
	const char *prefix;
	struct runtime_facts *facts;
};

static bool take_version(void *context, uint64_t name_address)
{
	const struct version_search *search = context;
	char name[RUNTIME_VERSION_SIZE];
	if (read_string(search->image->reader, name_address, name, sizeof(name)) < 0 ||
	    !has_prefix(name, search->prefix))
		return false;
	const char *number = name + strlen(search->prefix);
	if (*number >= '0' && *number <= '9')
		memcpy(search->facts->version, number, strlen(number) + 1);
	return false;
}

void runtime_version_from_symbols(const struct runtime_image *image, const char *prefix,
				  struct runtime_facts *ret)
{
	elf_version_search(image->reader, &image->dynamic, take_version,
			   &(struct version_search){ image, prefix, ret });
}
