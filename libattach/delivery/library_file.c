#include "libattach/delivery/library_file.h"

#include <string.h>

#include "cpu.h"
#include "libattach/base/scope.h"
#include "libattach/process/files.h"
#include "proto/macros.h"

#define MAX_DYNAMIC_SIZE (1 << 20)
#define MAX_NEEDED_VERSIONS 65536

// Readers of strings and tables ask for a little more than they need, so only the start must be in
// a segment.
static bool read_image(const struct reader *reader, uint64_t address, void *buffer, size_t size)
{
	const struct library_file *file = (const struct library_file *)reader;
	const Elf64_Phdr *segment = elf_segment_holding(&file->segments, address);
	if (!segment)
		return false;
	uint64_t offset = address - segment->p_vaddr;
	size_t stored = offset < segment->p_filesz ? LESSER(size, segment->p_filesz - offset) : 0;
	memset((char *)buffer + stored, 0, size - stored);
	return pread(file->fd, buffer, stored, (off_t)(segment->p_offset + offset)) ==
	       (ssize_t)stored;
}

static struct latt_error *not_a_library(const struct library_file *file, const char *what)
{
	return error_create(LATT_ERROR_LIBRARY,
			    "%s is not a shared library%s; build one with cc -shared -fPIC",
			    file->path, what);
}

static struct latt_error *damaged(const struct library_file *file)
{
	return error_create(LATT_ERROR_LIBRARY,
			    "%s is truncated or damaged; build or copy it again", file->path);
}

static struct latt_error *read_segments(struct library_file *file)
{
	Elf64_Ehdr header;
	if (pread(file->fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return not_a_library(file, "");
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != CPU_ELF_MACHINE)
		return error_create(LATT_ERROR_LIBRARY, "%s is %s; build it for " CPU_NAME,
				    file->path,
				    header.e_ident[EI_CLASS] == ELFCLASS32 ? "a 32-bit file"
									   : "for another CPU");
	if (header.e_type != ET_DYN)
		return not_a_library(file, header.e_type == ET_EXEC ? " but a program" : "");
	struct elf_segments *segments = &file->segments;
	size_t size = header.e_phnum * sizeof(Elf64_Phdr);
	if (header.e_phnum > ELF_MAX_SEGMENTS || header.e_phentsize != sizeof(Elf64_Phdr) ||
	    pread(file->fd, segments->headers, size, (off_t)header.e_phoff) != (ssize_t)size)
		return damaged(file);
	segments->count = header.e_phnum;
	// The loader maps past the end of a short file, and dies of SIGBUS there.
	uint64_t file_size = (uint64_t)file->status.st_size;
	FOR_EACH (segment, segments->headers, segments->count)
		if (segment->p_type == PT_LOAD && segment->p_filesz &&
		    (segment->p_offset > file_size ||
		     segment->p_filesz > file_size - segment->p_offset))
			return damaged(file);
	return NULL;
}

static struct latt_error *read_dynamic(struct library_file *file)
{
	const Elf64_Phdr *segment = elf_segment_find(&file->segments, PT_DYNAMIC);
	if (!segment || !segment->p_filesz)
		return not_a_library(file, "");
	size_t size = LESSER(segment->p_filesz, MAX_DYNAMIC_SIZE);
	file->entries = malloc(size);
	if (!file->entries)
		return error_no_memory();
	if (!read_bytes(&file->reader, segment->p_vaddr, file->entries, size) ||
	    !elf_dynamic_read(&file->reader, 0, segment->p_vaddr, &file->dynamic) ||
	    !elf_segment_holding(&file->segments, file->dynamic.strings) || !file->dynamic.strings)
		return damaged(file);
	while (file->entry_count < size / sizeof(Elf64_Dyn) &&
	       file->entries[file->entry_count].d_tag != DT_NULL)
		file->entry_count++;
	if (library_file_entry(file, DT_FLAGS_1) & DF_1_PIE)
		return not_a_library(file, " but a program");
	return NULL;
}

static struct latt_error *read_file(struct library_file *file)
{
	if (!file->path)
		return error_no_memory();
	if (fstat(file->fd, &file->status) < 0)
		return error_from_errno(errno, "cannot read %s", file->path);
	TRY(read_segments(file));
	TRY(read_dynamic(file));
	elf_build_id(&file->reader, &file->segments, file->build_id);
	return NULL;
}

struct latt_error *library_file_create(int fd, const char *path, struct library_file **ret)
{
	struct library_file *file = malloc(sizeof(*file));
	if (!file) {
		close(fd);
		return error_no_memory();
	}
	*file = (struct library_file){ { read_image }, strdup(path), fd };
	struct latt_error *error = read_file(file);
	if (error)
		library_file_destroy(file);
	else
		*ret = file;
	return error;
}

void library_file_destroy(struct library_file *file)
{
	if (!file)
		return;
	close(file->fd);
	free(file->entries);
	free(file->path);
	free(file);
}

struct latt_error *library_file_open(const char *path, struct library_file **ret)
{
	int fd = files_open_own(path);
	if (fd < 0 && errno == EINVAL)
		return error_create(LATT_ERROR_LIBRARY,
				    "%s is not a regular file; give the path of a shared library",
				    path);
	if (fd < 0)
		return error_create(LATT_ERROR_LIBRARY,
				    "cannot open %s: %s; check the path, and who may read it", path,
				    strerror(errno));
	// A memfd or a deleted file, named through /proc, has no real path.
	AUTO_FREE char *real = realpath(path, NULL);
	return library_file_create(fd, real ? real : path, ret);
}

uint64_t library_file_entry(const struct library_file *file, int64_t tag)
{
	FOR_EACH (entry, file->entries, file->entry_count)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

bool library_file_string(const struct library_file *file, uint64_t offset, char ret[PATH_MAX])
{
	long length = read_string(&file->reader, file->dynamic.strings + offset, ret, PATH_MAX);
	return length >= 0 && length < PATH_MAX;
}

struct latt_error *library_file_check_versions(const struct library_file *file,
					       version_check *check, void *context)
{
	int steps = 0;
	for (uint64_t at = library_file_entry(file, DT_VERNEED); at;) {
		Elf64_Verneed need;
		char library[PATH_MAX], version[PATH_MAX];
		if (!READ_VALUE(&file->reader, at, &need) ||
		    !library_file_string(file, need.vn_file, library))
			return damaged(file);
		for (uint64_t aux_at = at + need.vn_aux; aux_at;) {
			Elf64_Vernaux aux;
			if (++steps > MAX_NEEDED_VERSIONS ||
			    !READ_VALUE(&file->reader, aux_at, &aux) ||
			    !library_file_string(file, aux.vna_name, version))
				return damaged(file);
			if (!(aux.vna_flags & VER_FLG_WEAK))
				TRY(check(context, library, version));
			aux_at = aux.vna_next ? aux_at + aux.vna_next : 0;
		}
		at = need.vn_next ? at + need.vn_next : 0;
	}
	return NULL;
}
