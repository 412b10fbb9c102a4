// Finding libraries and symbols among those that a loader has been read to have.
#include <string.h>

#include "libattach/loader/loader.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define GO_BUILD_ID_NOTE 4
#define GO_BUILD_INFO_MAGIC "\xff Go buildinf:"

bool loader_read_dynamic(const struct loader *loader, const struct library *library,
			 struct elf_dynamic *ret)
{
	return elf_dynamic_read(&loader->process->reader, library->entry.bias,
				library->entry.dynamic, ret);
}

static bool declares_soname(const struct loader *loader, const struct library *library,
			    const char *soname)
{
	struct elf_dynamic dynamic;
	return loader_read_dynamic(loader, library, &dynamic) && dynamic.soname &&
	       read_string_equals(&loader->process->reader, dynamic.soname, soname);
}

bool loader_has_soname(const struct loader *loader, const struct library *library,
		       const char *soname)
{
	return library->path &&
	       strncmp(path_base_name(library->path), soname, strcspn(soname, ".")) == 0 &&
	       declares_soname(loader, library, soname);
}

const struct library *loader_library_named(const struct loader *loader, const char *name)
{
	return loader_library_named_in(loader, 0, name);
}

const struct library *loader_library_named_in(const struct loader *loader, int64_t namespace_id,
					      const char *name)
{
	FOR_EACH (library, loader->libraries, loader->count)
		if (library->entry.namespace_id == namespace_id && library->path &&
		    strcmp(path_base_name(library->path), name) == 0)
			return library;
	FOR_EACH (library, loader->libraries, loader->count)
		if (library->entry.namespace_id == namespace_id &&
		    declares_soname(loader, library, name))
			return library;
	return NULL;
}

void loader_keep_span(struct library *library, const struct elf_segments *segments)
{
	elf_segments_span(segments, &library->start, &library->end);
	library->gap = elf_segments_gap(segments);
	library->end = GREATER(library->end, 1);
}

void loader_find_span(const struct loader *loader, struct library *library)
{
	if (!library->end) {
		struct elf_segments segments;
		link_entry_segments(&loader->process->reader, &library->entry, &segments);
		loader_keep_span(library, &segments);
	}
}

static bool holds(const struct loader *loader, struct library *library, uint64_t address)
{
	loader_find_span(loader, library);
	return elf_span_holds(library->start, library->end, library->gap, address);
}

const struct library *loader_library_at(struct loader *loader, uint64_t address)
{
	// The nearest bias below is right unless the library was linked for a fixed address.
	struct library *nearest = NULL;
	FOR_EACH (library, loader->libraries, loader->count)
		if (library->entry.bias <= address &&
		    (!nearest || library->entry.bias > nearest->entry.bias))
			nearest = library;
	if (nearest && holds(loader, nearest, address))
		return nearest;
	FOR_EACH (library, loader->libraries, loader->count)
		if (holds(loader, library, address))
			return library;
	return NULL;
}

bool loader_is_libc(const struct library *library)
{
	const char *name = library->path ? path_base_name(library->path) : "";
	return has_prefix(name, "libc.so") || has_prefix(name, "libc-2.");
}

uint64_t loader_resolve(const struct loader *loader, const char *name,
			const struct library **library_ret)
{
	FOR_EACH (library, loader->libraries, loader->count) {
		uint64_t address = link_entry_symbol(loader->symbols, &library->entry, name);
		if (address) {
			*library_ret = library;
			return address;
		}
		if (library->entry.bias == loader->libc.bias)
			break;
	}
	return 0;
}

uint64_t loader_libc_symbol(const struct loader *loader, const char *name, uint64_t *size_ret)
{
	return elf_symbol_find(loader->symbols, &loader->libc, name, size_ret);
}

// Reproducible builds leave the note out. Go's own linker puts the build information first in
// the program's data.
bool loader_program_is_go(const struct loader *loader)
{
	const struct reader *reader = &loader->process->reader;
	const struct elf_segments *program = &loader->program;
	char start[sizeof(GO_BUILD_INFO_MAGIC) - 1];
	if (elf_note_read(reader, program, "Go", GO_BUILD_ID_NOTE, start, sizeof(start)))
		return true;
	FOR_EACH (segment, program->headers, program->count)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) &&
		    READ_VALUE(reader, program->bias + segment->p_vaddr, &start) &&
		    memcmp(start, GO_BUILD_INFO_MAGIC, sizeof(start)) == 0)
			return true;
	return false;
}

bool loader_find_rseq(const struct loader *loader, uint64_t *offset_ret)
{
	const struct reader *reader = &loader->process->reader;
	uint32_t size = 0;
	READ_VALUE(reader, elf_symbol_find(reader, &loader->rtld, "__rseq_size", NULL), &size);
	*offset_ret = size ? read_word_or_0(reader, elf_symbol_find(reader, &loader->rtld,
								    "__rseq_offset", NULL))
			   : 0;
	return size;
}
