#include "libattach/symbols/dwarf_image.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

#include "libattach/base/thread.h"
#include "libattach/symbols/module_elf.h"
#include "proto/macros.h"

#define SONAME "libdeflate.so.0"
#define MAX_RATIO 1032 // Deflate can do no better.
#define HUGE_PAGE_SIZE ((size_t)2 << 20)

// The largest first. Location lists and macros are left out.
static const char section_names[][20] = {
	".debug_info",	   ".debug_line",   ".debug_abbrev",	  ".debug_str",
	".debug_types",	   ".debug_ranges", ".debug_rnglists",	  ".debug_aranges",
	".debug_line_str", ".debug_addr",   ".debug_str_offsets",
};
#define SECTION_COUNT ARRAY_SIZE(section_names)

// How the image begins.
struct heading {
	Elf64_Ehdr file;
	Elf64_Shdr sections[SECTION_COUNT + 2];
	char names[sizeof(section_names)];
};

struct piece {
	const void *source;
	size_t source_size, offset, size;
	bool compressed;
	size_t name;
};

struct dwarf_image {
	char *bytes;
	size_t size, count;
	struct piece pieces[SECTION_COUNT];
	_Atomic size_t next;
	_Atomic bool damaged;
	bool has_helper;
	pthread_t helper;
	Elf *elf;
};

static struct {
	void *(*alloc_decompressor)(void);
	void (*free_decompressor)(void *);
	int (*zlib_decompress)(void *, const void *, size_t, void *, size_t, size_t *);
} calls;
static bool has_libdeflate;

static void find_calls(void)
{
	void *library = dlopen(SONAME, RTLD_NOW);
#define FIND(name) (calls.name = dlsym(library, "libdeflate_" #name))
	has_libdeflate = library && FIND(alloc_decompressor) && FIND(free_decompressor) &&
			 FIND(zlib_decompress);
}

static bool fill(const struct piece *piece, void *ret)
{
	if (!piece->compressed)
		return memcpy(ret, piece->source, piece->size);
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, find_calls);
	void *state = has_libdeflate ? calls.alloc_decompressor() : NULL;
	uLongf size = piece->size;
	if (!state)
		return uncompress(ret, &size, piece->source, piece->source_size) == Z_OK &&
		       size == piece->size;
	int error =
		calls.zlib_decompress(state, piece->source, piece->source_size, ret, size, NULL);
	calls.free_decompressor(state);
	return !error;
}

static void *fill_pieces(void *context)
{
	struct dwarf_image *image = context;
	for (size_t index; (index = image->next++) < image->count;)
		if (!fill(&image->pieces[index], image->bytes + image->pieces[index].offset))
			image->damaged = true;
	return NULL;
}

// Returns false for what only libdw may know how to read.
static bool add_piece(struct dwarf_image *image, Elf *source, size_t name)
{
	Elf_Scn *section = module_elf_section(source, section_names[name]);
	const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	if (!data || !data->d_size)
		return true;
	struct piece piece = { data->d_buf,
			       data->d_size,
			       image->size,
			       data->d_size,
			       elf64_getshdr(section)->sh_flags & SHF_COMPRESSED,
			       name };
	Elf64_Chdr header = { 0 };
	if (piece.compressed) {
		memcpy(&header, data->d_buf, LESSER(data->d_size, sizeof(header)));
		if (data->d_size < sizeof(header) || header.ch_type != ELFCOMPRESS_ZLIB ||
		    header.ch_size / MAX_RATIO > data->d_size)
			return false;
		piece.source = (const char *)data->d_buf + sizeof(header);
		piece.source_size -= sizeof(header);
		piece.size = header.ch_size;
	}
	image->pieces[image->count++] = piece;
	image->size += ALIGN_UP(piece.size, sizeof(uint64_t));
	return true;
}

static void write_heading(const struct dwarf_image *image, const Elf64_Ehdr *source)
{
	struct heading *heading = (struct heading *)image->bytes;
	heading->file = (Elf64_Ehdr){ .e_type = source->e_type,
				      .e_machine = source->e_machine,
				      .e_version = EV_CURRENT,
				      .e_shoff = offsetof(struct heading, sections),
				      .e_ehsize = sizeof(Elf64_Ehdr),
				      .e_shentsize = sizeof(Elf64_Shdr),
				      .e_shnum = (Elf64_Half)(image->count + 2),
				      .e_shstrndx = 1 };
	memcpy(heading->file.e_ident, source->e_ident, EI_NIDENT);
	memcpy(heading->names, section_names, sizeof(section_names));
	heading->sections[1] = (Elf64_Shdr){ .sh_name = sizeof(section_names) - 1,
					     .sh_type = SHT_STRTAB,
					     .sh_offset = offsetof(struct heading, names),
					     .sh_size = sizeof(section_names) };
	Elf64_Shdr *section = &heading->sections[2];
	FOR_EACH (piece, image->pieces, image->count)
		*section++ =
			(Elf64_Shdr){ .sh_name = (Elf64_Word)(piece->name * sizeof(*section_names)),
				      .sh_type = SHT_PROGBITS,
				      .sh_offset = piece->offset,
				      .sh_size = piece->size };
}

static bool lay_out(struct dwarf_image *image, Elf *source)
{
	image->size = sizeof(struct heading);
	for (size_t name = 0; name < SECTION_COUNT; name++)
		if (!add_piece(image, source, name))
			return false;
	if (!image->count || !image->pieces[0].compressed)
		return false;
	// Faults on small pages would take a fifth of the time.
	if (image->size > HUGE_PAGE_SIZE)
		image->size = ALIGN_UP(image->size, HUGE_PAGE_SIZE);
	void *bytes =
		mmap(NULL, image->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (bytes == MAP_FAILED)
		return false;
	madvise(bytes, image->size, MADV_HUGEPAGE);
	image->bytes = bytes;
	write_heading(image, elf64_getehdr(source));
	return true;
}

struct dwarf_image *dwarf_image_create(Elf *source, bool in_background)
{
	struct dwarf_image *image = calloc(1, sizeof(*image));
	if (!image || !lay_out(image, source)) {
		free(image);
		return NULL;
	}
	if (in_background && thread_has_idle_cpu())
		image->has_helper = thread_start_apart(fill_pieces, image, &image->helper) == 0;
	return image;
}

static void join_helper(struct dwarf_image *image)
{
	if (image->has_helper)
		pthread_join(image->helper, NULL);
	image->has_helper = false;
}

void dwarf_image_destroy(struct dwarf_image *image)
{
	if (!image)
		return;
	image->next = image->count;
	join_helper(image);
	elf_end(image->elf);
	munmap(image->bytes, image->size);
	free(image);
}

Elf *dwarf_image_finish(struct dwarf_image *image)
{
	fill_pieces(image);
	join_helper(image);
	if (!image->damaged && !image->elf)
		image->elf = elf_memory(image->bytes, image->size);
	return image->elf;
}
