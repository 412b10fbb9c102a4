#include "libattach/symbols/module_elf.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>
#include <sys/mman.h>

#include "libattach/base/scope.h"
#include "libattach/process/files.h"
#include "libattach/symbols/elf_stock.h"
#include "proto/macros.h"

#define MAX_IMAGE_SIZE ((uint64_t)1 << 30)
#define MAX_DYNAMIC 4096 // Entries.

Elf *module_elf_of(int fd)
{
	AUTO_CLOSE int owned = fd;
	return module_elf_from(owned);
}

Elf *module_elf_from(int fd)
{
	elf_version(EV_CURRENT);
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
	// libdwfl would keep a descriptor for each module, and lose frames when those run out.
	if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) < 0)) {
		elf_end(elf);
		return NULL;
	}
	return elf;
}

Elf *module_elf_if_build(Elf *elf, struct build_id id)
{
	const void *bytes;
	if (elf && dwelf_elf_gnu_build_id(elf, &bytes) == (ssize_t)id.size &&
	    memcmp(bytes, id.bytes, id.size) == 0)
		return elf;
	elf_end(elf);
	return NULL;
}

const char *module_elf_section_name(Elf *elf, Elf_Scn *section)
{
	size_t names;
	const Elf64_Shdr *header = elf64_getshdr(section);
	if (!header || header->sh_type == SHT_NOBITS || elf_getshdrstrndx(elf, &names) < 0)
		return NULL;
	return elf_strptr(elf, names, header->sh_name);
}

Elf_Scn *module_elf_section(Elf *elf, const char *name)
{
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		const char *own = module_elf_section_name(elf, section);
		if (own && strcmp(own, name) == 0)
			return section;
	}
	return NULL;
}

static Elf *open_by_build_id(struct latt_process *process, const struct library *library,
			     const struct elf_segments *segments, const void *borrower, int *fd_ret)
{
	unsigned char id[BUILD_ID_TEXT_SIZE / 2];
	size_t size =
		elf_note_read(&process->reader, segments, "GNU", NT_GNU_BUILD_ID, id, sizeof(id));
	if (!size || size > sizeof(id) || !library->path)
		return NULL;
	AUTO_CLOSE int fd = files_open(process, library->path);
	Elf *elf =
		module_elf_if_build(elf_stock_borrow(fd, borrower), (struct build_id){ id, size });
	if (elf)
		*fd_ret = take_fd(&fd);
	return elf;
}

static bool copy_segment(const struct reader *reader, const struct elf_segments *segments,
			 const Elf64_Phdr *segment, int image)
{
	char buffer[65536];
	if (segment->p_offset > MAX_IMAGE_SIZE || segment->p_filesz > MAX_IMAGE_SIZE)
		return false;
	for (uint64_t done = 0; done < segment->p_filesz; done += sizeof(buffer)) {
		size_t size = LESSER(segment->p_filesz - done, sizeof(buffer));
		if (!read_bytes(reader, segments->bias + segment->p_vaddr + done, buffer, size) ||
		    pwrite(image, buffer, size, (off_t)(segment->p_offset + done)) != (ssize_t)size)
			return false;
	}
	return true;
}

// glibc has added the bias to these entries, and they are the only way to the exported names.
static bool restore_dynamic(const struct elf_segments *segments, int image)
{
	const Elf64_Phdr *dynamic = elf_segment_find(segments, PT_DYNAMIC);
	size_t count = dynamic ? LESSER(dynamic->p_filesz / sizeof(Elf64_Dyn), MAX_DYNAMIC) : 0;
	for (size_t i = 0; i < count; i++) {
		Elf64_Dyn entry;
		off_t offset = (off_t)(dynamic->p_offset + i * sizeof(entry));
		if (pread(image, &entry, sizeof(entry), offset) != sizeof(entry) || !entry.d_tag)
			break;
		bool is_table = entry.d_tag == DT_SYMTAB || entry.d_tag == DT_STRTAB ||
				entry.d_tag == DT_HASH || entry.d_tag == DT_GNU_HASH;
		if (!is_table || !elf_segment_holding(segments, entry.d_un.d_ptr))
			continue;
		entry.d_un.d_ptr -= segments->bias;
		if (pwrite(image, &entry, sizeof(entry), offset) != sizeof(entry))
			return false;
	}
	return true;
}

// Rebuilds the file without its sections. Reading code would page it in, so that is left out
// unless it shares a segment with what we need.
static Elf *rebuild_from_memory(const struct reader *reader, const struct elf_segments *segments)
{
	AUTO_CLOSE int image = memfd_create("lateattach-image", MFD_CLOEXEC);
	const Elf64_Phdr *index = elf_segment_find(segments, PT_GNU_EH_FRAME);
	const Elf64_Phdr *with_index =
		index ? elf_segment_holding(segments, segments->bias + index->p_vaddr) : NULL;
	FOR_EACH (segment, segments->headers, segments->count) {
		bool needed =
			!(segment->p_flags & PF_X) || !segment->p_offset || segment == with_index;
		if (segment->p_type == PT_LOAD && needed &&
		    !copy_segment(reader, segments, segment, image))
			return NULL;
	}
	Elf64_Ehdr header;
	if (pread(image, &header, sizeof(header), 0) != sizeof(header) ||
	    !restore_dynamic(segments, image))
		return NULL;
	header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
	return pwrite(image, &header, sizeof(header), 0) < 0 ? NULL
							     : module_elf_of(take_fd(&image));
}

Elf *module_elf_open(struct latt_process *process, const struct library *library,
		     const void *borrower, int *fd_ret)
{
	*fd_ret = -1;
	if (library->elf)
		return elf_begin(-1, ELF_C_READ_MMAP, library->elf);
	struct elf_segments segments;
	if (!link_entry_segments(&process->reader, &library->entry, &segments))
		return NULL;
	Elf *elf = open_by_build_id(process, library, &segments, borrower, fd_ret);
	if (!elf && library->start != process->vdso) {
		AUTO_CLOSE int fd = files_open_mapped(process, library->start);
		if ((elf = elf_stock_borrow(fd, borrower)))
			*fd_ret = take_fd(&fd);
	}
	return elf ? elf : rebuild_from_memory(&process->reader, &segments);
}

bool module_function_range(const struct reader *reader, const struct elf_segments *segments,
			   uint64_t address, uint64_t *start_ret, uint64_t *end_ret)
{
	// .eh_frame_hdr as every linker writes it: this, then sorted pairs of 32-bit offsets.
	struct {
		uint8_t version, frame_encoding, count_encoding, table_encoding;
		uint32_t frame, count;
	} header;
	const Elf64_Phdr *index = elf_segment_find(segments, PT_GNU_EH_FRAME);
	const Elf64_Phdr *code = elf_segment_holding(segments, address);
	uint64_t base = index ? segments->bias + index->p_vaddr : 0;
	if (!index || !code || !READ_VALUE(reader, base, &header) ||
	    header.count_encoding != DW_EH_PE_udata4 ||
	    header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return false;
	*start_ret = 0;
	*end_ret = segments->bias + code->p_vaddr + code->p_memsz;
	for (uint64_t low = 0, high = header.count; low < high;) {
		uint64_t middle = (low + high) / 2;
		int32_t offset;
		if (!READ_VALUE(reader, base + sizeof(header) + middle * 2 * sizeof(offset),
				&offset))
			return false;
		uint64_t start = base + (uint64_t)(int64_t)offset;
		if (start <= address) {
			*start_ret = start;
			low = middle + 1;
		} else {
			*end_ret = LESSER(start, *end_ret);
			high = middle;
		}
	}
	return *start_ret;
}
