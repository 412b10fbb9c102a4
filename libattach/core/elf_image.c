#include "libattach/core/elf_image.h"

#include <string.h>

#include "cpu.h"
#include "proto/macros.h"

#define MAX_DYNAMIC_ENTRIES 8192
#define MAX_HASH_CHAIN 65536
#define MAX_VERSIONS 4096
#define MAX_NOTE_BYTES 1024
#define VERSION_HIDDEN 0x8000

bool elf_segments_read(const struct reader *reader, uint64_t bias, uint64_t phdr, size_t count,
		       struct elf_segments *ret)
{
	ret->bias = bias;
	ret->count = LESSER(count, ELF_MAX_SEGMENTS);
	if (phdr && count &&
	    read_bytes(reader, phdr, ret->headers, ret->count * sizeof(Elf64_Phdr)))
		return true;
	ret->count = 0;
	return false;
}

bool elf_segments_read_at(const struct reader *reader, uint64_t base, struct elf_segments *ret)
{
	Elf64_Ehdr header;
	ret->count = 0;
	if (!READ_VALUE(reader, base, &header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    !elf_segments_read(reader, 0, base + header.e_phoff, header.e_phnum, ret))
		return false;
	const Elf64_Phdr *first = elf_segment_find(ret, PT_LOAD);
	if (first)
		ret->bias = base - (first->p_vaddr - first->p_offset);
	return first;
}

const Elf64_Phdr *elf_segment_find(const struct elf_segments *segments, uint32_t type)
{
	FOR_EACH (header, segments->headers, segments->count)
		if (header->p_type == type)
			return header;
	return NULL;
}

const Elf64_Phdr *elf_segment_holding(const struct elf_segments *segments, uint64_t address)
{
	FOR_EACH (header, segments->headers, segments->count)
		if (header->p_type == PT_LOAD &&
		    address - segments->bias - header->p_vaddr < header->p_memsz)
			return header;
	return NULL;
}

bool elf_segments_hold(const struct elf_segments *segments, uint64_t address, size_t size,
		       uint32_t rights)
{
	const Elf64_Phdr *segment = elf_segment_holding(segments, address);
	return segment && (segment->p_flags & rights) == rights &&
	       segment == elf_segment_holding(segments, address + size - 1);
}

void elf_segments_span(const struct elf_segments *segments, uint64_t *start_ret, uint64_t *end_ret)
{
	*start_ret = *end_ret = 0;
	FOR_EACH (header, segments->headers, segments->count) {
		if (header->p_type != PT_LOAD)
			continue;
		if (!*end_ret)
			*start_ret = segments->bias + header->p_vaddr;
		*end_ret = segments->bias + header->p_vaddr + header->p_memsz;
	}
}

struct elf_gap elf_segments_gap(const struct elf_segments *segments)
{
	struct elf_gap widest = { 0 };
	uint64_t start = 0;
	FOR_EACH (header, segments->headers, segments->count) {
		if (header->p_type != PT_LOAD)
			continue;
		uint64_t address = segments->bias + header->p_vaddr;
		uint64_t end = ALIGN_DOWN(address, CPU_PAGE_SIZE);
		if (start && end > start && end - start > widest.end - widest.start)
			widest = (struct elf_gap){ start, end };
		start = ALIGN_UP(address + header->p_memsz, CPU_PAGE_SIZE);
	}
	return widest;
}

bool elf_note_search(const struct reader *reader, const struct elf_segments *segments,
		     const char *owner, uint32_t type, elf_note_filter *accept, void *context)
{
	size_t owner_size = strlen(owner) + 1;
	FOR_EACH (header, segments->headers, segments->count) {
		char notes[MAX_NOTE_BYTES];
		size_t end = LESSER(header->p_memsz, sizeof(notes));
		uint64_t start = segments->bias + header->p_vaddr;
		// Tools that rewrite files can leave a note outside what is loaded.
		if (header->p_type != PT_NOTE || !elf_segment_holding(segments, start) ||
		    !elf_segment_holding(segments, start + end - 1) ||
		    !read_bytes(reader, start, notes, end))
			continue;
		size_t alignment = header->p_align == 8 ? 8 : 4;
		for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= end;) {
			Elf64_Nhdr note;
			memcpy(&note, notes + at, sizeof(note));
			size_t name = at + sizeof(note);
			size_t content = ALIGN_UP(name + note.n_namesz, alignment);
			if (content + note.n_descsz > end)
				break;
			if (note.n_type == type && note.n_namesz >= owner_size &&
			    memcmp(notes + name, owner, owner_size) == 0 &&
			    accept(context, start + content, notes + content, note.n_descsz))
				return true;
			at = ALIGN_UP(content + note.n_descsz, alignment);
		}
	}
	return false;
}

struct note_copy {
	void *buffer;
	size_t size;
};

static bool copy_note(void *context, uint64_t address, const void *content, size_t size)
{
	struct note_copy *copy = context;
	memcpy(copy->buffer, content, LESSER(copy->size, size));
	copy->size = size;
	return true;
}

size_t elf_note_read(const struct reader *reader, const struct elf_segments *segments,
		     const char *owner, uint32_t type, void *buffer, size_t size)
{
	struct note_copy copy = { buffer, size };
	return elf_note_search(reader, segments, owner, type, copy_note, &copy) ? copy.size : 0;
}

bool elf_build_id(const struct reader *reader, const struct elf_segments *segments,
		  char ret[BUILD_ID_TEXT_SIZE])
{
	unsigned char id[BUILD_ID_TEXT_SIZE / 2];
	size_t size = elf_note_read(reader, segments, "GNU", NT_GNU_BUILD_ID, id, sizeof(id));
	if (size > sizeof(id))
		size = 0;
	for (size_t i = 0; i < size; i++) {
		ret[2 * i] = "0123456789abcdef"[id[i] >> 4];
		ret[2 * i + 1] = "0123456789abcdef"[id[i] & 0xf];
	}
	ret[2 * size] = '\0';
	return size;
}

static void note_dynamic_entry(const Elf64_Dyn *entry, struct elf_dynamic *dynamic)
{
	// glibc adds the bias to some entries in place. musl never does, and nobody can in the
	// vDSO.
	uint64_t value = entry->d_un.d_val;
	uint64_t address = value < dynamic->bias ? value + dynamic->bias : value;
	// clang-format off
	switch (entry->d_tag) {
	case DT_STRTAB:    dynamic->strings = address; break;
	case DT_SYMTAB:    dynamic->symbols = address; break;
	case DT_GNU_HASH:  dynamic->gnu_hash = address; break;
	case DT_HASH:      dynamic->sysv_hash = address; break;
	case DT_VERSYM:    dynamic->versions = address; break;
	case DT_VERDEF:    dynamic->version_definitions = address; break;
	case DT_VERNEED:   dynamic->version_needs = address; break;
	case DT_RELA:      dynamic->relocations = address; break;
	case DT_JMPREL:    dynamic->plt_relocations = address; break;
	case DT_PLTGOT:    dynamic->plt_got = address; break;
	case DT_FINI:      dynamic->fini = dynamic->bias + value; break;
	case DT_RELASZ:    dynamic->relocations_size = value; break;
	case DT_RELACOUNT: dynamic->relative_count = value; break;
	case DT_PLTRELSZ:  dynamic->plt_relocations_size = value; break;
	case DT_SONAME:    dynamic->soname = value; break;
	case DT_DEBUG:     dynamic->debug = value; break;
	default: break;
	}
	// clang-format on
}

bool elf_dynamic_read(const struct reader *reader, uint64_t bias, uint64_t address,
		      struct elf_dynamic *ret)
{
	*ret = (struct elf_dynamic){ .bias = bias };
	Elf64_Dyn entries[32];
	for (size_t seen = 0; address && seen < MAX_DYNAMIC_ENTRIES;) {
		// Stop each read at a boundary, since the next page may be unmapped.
		size_t count = (sizeof(entries) - address % sizeof(entries)) / sizeof(entries[0]);
		count = GREATER(count, 1);
		if (!read_bytes(reader, address, entries, count * sizeof(entries[0])))
			break;
		FOR_EACH (entry, entries, count) {
			if (entry->d_tag == DT_NULL) {
				ret->soname += ret->soname ? ret->strings : 0;
				return true;
			}
			note_dynamic_entry(entry, ret);
		}
		address += count * sizeof(entries[0]);
		seen += count;
	}
	*ret = (struct elf_dynamic){ 0 };
	return false;
}

bool elf_symbol_read(const struct reader *reader, const struct elf_dynamic *dynamic, uint64_t index,
		     struct elf_symbol *ret)
{
	uint16_t version = VER_NDX_GLOBAL;
	if (!READ_VALUE(reader, dynamic->symbols + index * sizeof(ret->entry), &ret->entry) ||
	    (dynamic->versions &&
	     !READ_VALUE(reader, dynamic->versions + index * sizeof(version), &version)))
		return false;
	ret->version = version & ~VERSION_HIDDEN;
	ret->hidden = version & VERSION_HIDDEN;
	return true;
}

struct search {
	const char *name;
	elf_symbol_filter *accept;
	void *context;
};

static bool symbol_matches(const struct reader *reader, const struct elf_dynamic *dynamic,
			   uint64_t index, const struct search *search)
{
	struct elf_symbol symbol;
	return elf_symbol_read(reader, dynamic, index, &symbol) &&
	       read_string_equals(reader, dynamic->strings + symbol.entry.st_name, search->name) &&
	       search->accept(search->context, &symbol);
}

static bool find_by_gnu_hash(const struct reader *reader, const struct elf_dynamic *dynamic,
			     const struct search *search)
{
	struct {
		uint32_t buckets, first_symbol, bloom_words, bloom_shift;
	} table;
	if (!READ_VALUE(reader, dynamic->gnu_hash, &table) || !table.buckets)
		return false;
	uint32_t hash = 5381;
	for (const char *c = search->name; *c; c++)
		hash = hash * 33 + (unsigned char)*c;
	// The loader has just had the filter in the cache. From outside it is one more read.
	if (IS_AT_HAND(reader, dynamic->gnu_hash)) {
		uint64_t bits = 1ULL << hash % 64 | 1ULL << (hash >> table.bloom_shift % 32) % 64;
		const uint64_t *filter = (const uint64_t *)(dynamic->gnu_hash + sizeof(table));
		if ((filter[hash / 64 & (table.bloom_words - 1)] & bits) != bits)
			return false;
	}
	uint64_t buckets = dynamic->gnu_hash + sizeof(table) + table.bloom_words * sizeof(uint64_t);
	uint64_t chains = buckets + table.buckets * sizeof(uint32_t);
	uint32_t index;
	if (!READ_VALUE(reader, buckets + hash % table.buckets * sizeof(index), &index) || !index ||
	    index < table.first_symbol)
		return false;
	for (int steps = 0; steps < MAX_HASH_CHAIN; steps++, index++) {
		uint32_t link;
		if (!READ_VALUE(reader, chains + (index - table.first_symbol) * sizeof(link),
				&link))
			return false;
		if ((link | 1) == (hash | 1) && symbol_matches(reader, dynamic, index, search))
			return true;
		if (link & 1)
			break;
	}
	return false;
}

static bool find_by_sysv_hash(const struct reader *reader, const struct elf_dynamic *dynamic,
			      const struct search *search)
{
	uint32_t buckets;
	if (!READ_VALUE(reader, dynamic->sysv_hash, &buckets) || !buckets)
		return false;
	uint32_t hash = 0;
	for (const char *c = search->name; *c; c++) {
		hash = (hash << 4) + (unsigned char)*c;
		hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fffffff;
	}
	uint64_t slot = 2 + hash % buckets;
	for (int steps = 0; steps < MAX_HASH_CHAIN; steps++) {
		uint32_t index;
		if (!READ_VALUE(reader, dynamic->sysv_hash + slot * sizeof(index), &index) ||
		    !index)
			break;
		if (symbol_matches(reader, dynamic, index, search))
			return true;
		slot = 2 + (uint64_t)buckets + index;
	}
	return false;
}

bool elf_symbol_search(const struct reader *reader, const struct elf_dynamic *dynamic,
		       const char *name, elf_symbol_filter *accept, void *context)
{
	struct search search = { name, accept, context };
	if (dynamic->gnu_hash)
		return find_by_gnu_hash(reader, dynamic, &search);
	return dynamic->sysv_hash && find_by_sysv_hash(reader, dynamic, &search);
}

static bool has_plain_address(void *entry_ret, const struct elf_symbol *symbol)
{
	int type = ELF64_ST_TYPE(symbol->entry.st_info);
	*(Elf64_Sym *)entry_ret = symbol->entry;
	return symbol->entry.st_shndx != SHN_UNDEF && type != STT_GNU_IFUNC && type != STT_TLS &&
	       !symbol->hidden;
}

uint64_t elf_symbol_find(const struct reader *reader, const struct elf_dynamic *dynamic,
			 const char *name, uint64_t *size_ret)
{
	Elf64_Sym symbol;
	if (!elf_symbol_search(reader, dynamic, name, has_plain_address, &symbol))
		return 0;
	if (size_ret)
		*size_ret = symbol.st_size;
	return dynamic->bias + symbol.st_value;
}

bool elf_version_search(const struct reader *reader, const struct elf_dynamic *dynamic,
			elf_version_filter *accept, void *context)
{
	uint64_t at = dynamic->version_definitions;
	for (int steps = 0; at && steps < MAX_VERSIONS; steps++) {
		Elf64_Verdef definition;
		Elf64_Verdaux name;
		if (!READ_VALUE(reader, at, &definition) ||
		    !READ_VALUE(reader, at + definition.vd_aux, &name))
			break;
		if (accept(context, dynamic->strings + name.vda_name))
			return true;
		at = definition.vd_next ? at + definition.vd_next : 0;
	}
	return false;
}

struct wanted_version {
	const struct reader *reader;
	const char *name;
};

static bool is_wanted_version(void *context, uint64_t name_address)
{
	const struct wanted_version *wanted = context;
	return read_string_equals(wanted->reader, name_address, wanted->name);
}

bool elf_defines_version(const struct reader *reader, const struct elf_dynamic *dynamic,
			 const char *version)
{
	return elf_version_search(reader, dynamic, is_wanted_version,
				  &(struct wanted_version){ reader, version });
}
