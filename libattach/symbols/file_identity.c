#include "libattach/symbols/file_identity.h"

#include <elfutils/libdwelf.h>
#include <string.h>

#include "proto/macros.h"

#define MAX_COPY_SIZE ((off_t)64 << 20)

bool file_is_unchanged(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

bool file_identity_read(Elf *elf, int fd, struct file_identity *ret)
{
	size_t size;
	const void *id;
	*ret = (struct file_identity){ .bytes = elf_rawfile(elf, &size) };
	ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);
	if (id_size > 0)
		memcpy(ret->build_id, id, LESSER((size_t)id_size, sizeof(ret->build_id)));
	return ret->bytes && fstat(fd, &ret->status) == 0 && ret->status.st_size == (off_t)size;
}

enum file_likeness file_identity_compare(const struct file_identity *known,
					 const struct file_identity *found)
{
	const struct stat *a = &known->status, *b = &found->status;
	if (a->st_size != b->st_size ||
	    memcmp(known->build_id, found->build_id, sizeof(known->build_id)) != 0)
		return FILE_UNLIKE;
	if (known->is_snapshot)
		return memcmp(known->bytes, found->bytes, (size_t)a->st_size) ? FILE_UNLIKE
									      : FILE_SAME;
	if (file_is_unchanged(a, b))
		return FILE_SAME;
	return a->st_size <= MAX_COPY_SIZE ? FILE_ALIKE : FILE_UNLIKE;
}
