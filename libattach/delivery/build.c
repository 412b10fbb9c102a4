#include "libattach/delivery/build.h"

#include <stdio.h>
#include <string.h>

#include "libattach/process/maps.h"
#include "proto/macros.h"
#include "proto/mailbox.h"
#include "proto/strings.h"

void build_name_copy(const struct library_file *file, char ret[COPY_NAME_SIZE])
{
	const struct stat *status = &file->status;
	uint64_t identity[] = { status->st_dev, status->st_ino, (uint64_t)status->st_size,
				(uint64_t)status->st_mtim.tv_sec,
				(uint64_t)status->st_mtim.tv_nsec };
	char stamp[17];
	snprintf(stamp, sizeof(stamp), "%016lx", hash_bytes(0, identity, sizeof(identity)));
	snprintf(ret, COPY_NAME_SIZE, MEMFD_NAME_PREFIX "%.160s@%.40s", path_base_name(file->path),
		 *file->build_id ? file->build_id : stamp);
}

static bool has_build_id(const struct reader *reader, const struct link_entry *entry,
			 const char *wanted)
{
	struct elf_segments segments;
	char build_id[BUILD_ID_TEXT_SIZE];
	return link_entry_segments(reader, entry, &segments) &&
	       elf_build_id(reader, &segments, build_id) && strcmp(build_id, wanted) == 0;
}

static bool is_same_build(const struct loader *loader, const struct library *library,
			  const struct library_file *file)
{
	// The place of the dynamic section rules out nearly all, with nothing read.
	const struct link_entry *entry = &library->entry;
	if (entry->dynamic - entry->bias != elf_segment_find(&file->segments, PT_DYNAMIC)->p_vaddr)
		return false;
	if (*file->build_id)
		return has_build_id(&loader->process->reader, entry, file->build_id);
	char name[COPY_NAME_SIZE];
	struct mapping mapping;
	build_name_copy(file, name);
	return strcmp(library->path, name) == 0 ||
	       (strcmp(library->path, file->path) == 0 &&
		maps_query(loader->process, entry->dynamic, &mapping) &&
		mapping.inode == file->status.st_ino);
}

const struct library *build_find_loaded(const struct loader *loader, int64_t namespace_id,
					const struct library_file *file)
{
	FOR_EACH (library, loader->libraries, loader->count)
		if (library->entry.namespace_id == namespace_id && library->path &&
		    strlen(library->path) < MAILBOX_TEXT_SIZE &&
		    is_same_build(loader, library, file))
			return library;
	return NULL;
}
