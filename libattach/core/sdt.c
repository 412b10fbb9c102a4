#include "libattach/core/sdt.h"

#include <elf.h>
#include <string.h>

#include "proto/macros.h"

#define OWNER "stapsdt"
#define NOTE_TYPE 3
#define NOTE_ALIGNMENT 4

static bool read_section(const struct reader *file, const Elf64_Ehdr *header, uint64_t index,
			 Elf64_Shdr *ret)
{
	return READ_VALUE(file, header->e_shoff + index * sizeof(*ret), ret);
}

bool sdt_section_find(const struct reader *file, struct sdt_section *ret)
{
	*ret = (struct sdt_section){ 0 };
	Elf64_Ehdr header;
	Elf64_Shdr names, section;
	if (!READ_VALUE(file, 0, &header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    (header.e_shnum && !read_section(file, &header, header.e_shstrndx, &names)))
		return false;
	for (uint64_t i = 0; i < header.e_shnum; i++) {
		if (!read_section(file, &header, i, &section))
			return false;
		uint64_t name = names.sh_offset + section.sh_name;
		if (section.sh_type == SHT_NOTE && read_string_equals(file, name, ".note." OWNER)) {
			ret->offset = section.sh_offset;
			ret->size = section.sh_size;
		} else if (section.sh_size == 1 &&
			   read_string_equals(file, name, "." OWNER ".base")) {
			ret->base = section.sh_addr;
		}
	}
	return true;
}

// Returns NULL if the string does not end in time.
static const char *take_string(const char **at, const char *end)
{
	const char *start = *at;
	while (*at < end)
		if (!*(*at)++)
			return start;
	return NULL;
}

static bool parse_probe(const struct sdt_section *section, const char *at, size_t size,
			uint64_t bias, struct sdt_probe *ret)
{
	struct {
		uint64_t address, base, semaphore;
	} linked;
	if (size < sizeof(linked))
		return false;
	memcpy(&linked, at, sizeof(linked));
	// prelink moves an object but leaves its notes alone. The base section shows by how much.
	if (section->base)
		bias += section->base - linked.base;
	ret->address = linked.address + bias;
	ret->semaphore = linked.semaphore ? linked.semaphore + bias : 0;
	const char *end = at + size;
	at += sizeof(linked);
	ret->provider = take_string(&at, end);
	ret->name = take_string(&at, end);
	ret->arguments = take_string(&at, end);
	return ret->arguments;
}

enum walk_result sdt_walk(const struct sdt_section *section, const void *notes, uint64_t bias,
			  sdt_visitor *visit, void *context)
{
	const char *bytes = notes;
	for (uint64_t at = 0; at < section->size;) {
		Elf64_Nhdr note;
		if (section->size - at < sizeof(note))
			return WALK_BROKEN;
		memcpy(&note, bytes + at, sizeof(note));
		uint64_t owner = at + sizeof(note);
		uint64_t content = ALIGN_UP(owner + note.n_namesz, NOTE_ALIGNMENT);
		if (content + note.n_descsz > section->size)
			return WALK_BROKEN;
		at = ALIGN_UP(content + note.n_descsz, NOTE_ALIGNMENT);
		if (note.n_type != NOTE_TYPE || note.n_namesz != sizeof(OWNER) ||
		    memcmp(bytes + owner, OWNER, sizeof(OWNER)) != 0)
			continue;
		struct sdt_probe probe;
		if (!parse_probe(section, bytes + content, note.n_descsz, bias, &probe))
			return WALK_BROKEN;
		if (!visit(context, &probe))
			return WALK_STOPPED;
	}
	return WALK_DONE;
}
