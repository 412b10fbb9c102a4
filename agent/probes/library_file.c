#include "agent/probes/library_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "agent/agent.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"
#include "proto/strings.h"

const void *library_file_bytes(const struct library_file *file, uint64_t offset, uint64_t size)
{
	return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

const void *library_file_loaded_at(const struct library_file *file, uint64_t address, uint64_t size)
{
	const Elf64_Phdr *segment = elf_segment_holding(&file->segments, address);
	if (!segment)
		return NULL;
	uint64_t offset = address - file->segments.bias - segment->p_vaddr + segment->p_offset;
	return library_file_bytes(file, offset, size);
}

static bool read_file(const struct reader *reader, uint64_t offset, void *buffer, size_t size)
{
	const void *bytes = library_file_bytes((const struct library_file *)reader, offset, size);
	if (bytes)
		memcpy(buffer, bytes, size);
	return bytes;
}

static bool holds(const struct library_file *file, uint64_t offset, const void *loaded, size_t size)
{
	const void *bytes = library_file_bytes(file, offset, size);
	return bytes && memcmp(bytes, loaded, size) == 0;
}

// By its segments and its notes, among which is the build id.
static bool is_loaded_build(const struct library_file *file)
{
	const struct elf_segments *segments = &file->segments;
	const Elf64_Ehdr *header = library_file_bytes(file, 0, sizeof(*header));
	if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    !holds(file, header->e_phoff, segments->headers, segments->count * sizeof(Elf64_Phdr)))
		return false;
	FOR_EACH (segment, segments->headers, segments->count) {
		uint64_t address = segments->bias + segment->p_vaddr;
		if (segment->p_type == PT_NOTE &&
		    elf_segments_hold(segments, address, segment->p_filesz, PF_R) &&
		    !holds(file, segment->p_offset, (const void *)address, segment->p_filesz))
			return false;
	}
	return true;
}

static bool open_at(struct library_file *file, const char *path)
{
	long fd = SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return false;
	struct stat status = { 0 };
	if (SYS(fstat, fd, &status) == 0 && S_ISREG(status.st_mode)) {
		file->size = (size_t)status.st_size;
		file->bytes =
			sys_map(NULL, file->size, PROT_READ, MAP_PRIVATE | MAP_DENYWRITE, (int)fd);
	}
	SYS(close, fd);
	if (file->bytes && !is_loaded_build(file))
		library_file_close(file);
	return file->bytes;
}

bool library_has_file(const struct library *library)
{
	// The vDSO's name is no path.
	const char *path = library_path(library);
	return library_is_open(library) && *path && !has_prefix(path, "linux-vdso.");
}

bool library_file_open(struct library_file *file, const struct library *library)
{
	*file = (struct library_file){ { read_file } };
	if (!library_segments(library, &file->segments))
		return false;
	if (library->is_program)
		return open_at(file, "/proc/thread-self/exe") || open_at(file, agent->setup.exe);
	// Such a name may lead to any file by now, whose locks the process would lose as we close
	// it.
	const char *path = library_path(library);
	return !has_prefix(path, "/proc/") && !has_prefix(path, "/dev/fd/") && open_at(file, path);
}

void library_file_close(struct library_file *file)
{
	SYS(munmap, file->bytes, file->size);
	file->bytes = NULL;
}

static bool read_section(const struct library_file *file, size_t index, Elf64_Shdr *ret)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)file->bytes;
	return index < header->e_shnum &&
	       READ_VALUE(&file->reader, header->e_shoff + index * sizeof(*ret), ret);
}

static bool find_section(const struct library_file *file, const char *name, Elf64_Shdr *ret)
{
	Elf64_Shdr names;
	if (!read_section(file, ((const Elf64_Ehdr *)file->bytes)->e_shstrndx, &names))
		return false;
	for (size_t i = 0; read_section(file, i, ret); i++)
		if (holds(file, names.sh_offset + ret->sh_name, name, strlen(name) + 1))
			return true;
	return false;
}

bool library_file_has_section(const struct library_file *file, const char *name)
{
	return find_section(file, name, &(Elf64_Shdr){ 0 });
}

void library_file_symbols(const struct library_file *file, library_symbol_visitor *visit,
			  void *context)
{
	Elf64_Shdr table, strings;
	if (!(find_section(file, ".symtab", &table) || find_section(file, ".dynsym", &table)) ||
	    !read_section(file, table.sh_link, &strings))
		return;
	const char *names = library_file_bytes(file, strings.sh_offset, strings.sh_size);
	if (!names || !strings.sh_size || names[strings.sh_size - 1])
		return;
	Elf64_Sym symbol;
	for (uint64_t at = 0;
	     at < table.sh_size && READ_VALUE(&file->reader, table.sh_offset + at, &symbol);
	     at += sizeof(symbol))
		if (symbol.st_shndx != SHN_UNDEF && symbol.st_name < strings.sh_size &&
		    visit(context, names + symbol.st_name, &symbol))
			return;
}
