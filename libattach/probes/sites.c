#include "libattach/probes/sites.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>

#include "arch/engine.h"
#include "libattach/base/scope.h"
#include "libattach/delivery/library_file.h"
#include "libattach/process/files.h"
#include "proto/macros.h"

#define MAX_CODE_SIZE (16 << 20)

static struct latt_error *out_of_reach(const struct loader *loader)
{
	return error_create(LATT_ERROR_PERMISSION,
			    "the file of the loader in process %d is out of our reach, as when it "
			    "has been replaced; use sudo, or --via breakpoint",
			    loader->process->pid);
}

// From the file, and never as the process says. A uprobe stays through the exec of a setuid
// program, so whoever chose its place could plant a trap in the middle of that one's instructions.
static uint64_t r_brk_in(const struct library_file *file)
{
	return elf_symbol_find(&file->reader, &file->dynamic, "_dl_debug_state", NULL);
}

// A trap in the middle of an instruction would be fatal, so it must be the build that runs.
static bool is_mapped_build(const struct loader *loader, const struct library_file *file)
{
	struct elf_segments segments = file->segments;
	char build_id[BUILD_ID_TEXT_SIZE];
	segments.bias = loader->rtld.bias;
	elf_build_id(&loader->process->reader, &segments, build_id);
	return strcmp(build_id, file->build_id) == 0;
}

// It reads the file, since in memory other watchers' traps hide the calls.
static struct latt_error *find_calls(struct sites *sites, const struct library_file *file,
				     uint64_t target)
{
	const Elf64_Phdr *segment = elf_segment_holding(&file->segments, target);
	size_t size = segment ? LESSER(segment->p_filesz, MAX_CODE_SIZE) : 0;
	AUTO_FREE void *code = malloc(size + 1);
	if (!code)
		return error_no_memory();
	if (segment && target == r_brk_in(file) && segment->p_flags & PF_X &&
	    size == segment->p_filesz && read_bytes(&file->reader, segment->p_vaddr, code, size))
		sites->count = arch_find_calls(code, size, target - segment->p_vaddr,
					       sites->offsets, MAX_SITES);
	if (!segment || !sites->count)
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "its loader calls r_brk in a way that we cannot probe; use "
				    "--via breakpoint");
	for (size_t i = 0; i < sites->count; i++) {
		sites->distances[i] = target - (segment->p_vaddr + sites->offsets[i]);
		sites->offsets[i] += segment->p_offset;
	}
	return NULL;
}

struct latt_error *sites_init(struct sites *sites, const struct loader *loader, uint64_t r_brk)
{
	*sites = (struct sites){ .fd = files_open_mapped(loader->process, r_brk) };
	struct library_file *file = NULL;
	if (sites->fd >= 0)
		latt_error_destroy(library_file_create(fcntl(sites->fd, F_DUPFD_CLOEXEC, 0),
						       "the loader", &file));
	struct latt_error *error = file && is_mapped_build(loader, file)
					   ? find_calls(sites, file, r_brk - loader->rtld.bias)
					   : out_of_reach(loader);
	library_file_destroy(file);
	return error;
}

struct latt_error *sites_init_own(struct sites *sites)
{
	*sites = (struct sites){ .fd = -1 };
	Dl_info own;
	if (!dladdr((void *)_r_debug.r_brk, &own))
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "cannot find our own loader; use --via breakpoint");
	struct library_file *file;
	TRY(library_file_open(own.dli_fname, &file));
	sites->fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	struct latt_error *error = find_calls(sites, file, r_brk_in(file));
	library_file_destroy(file);
	return error;
}

void sites_deinit(struct sites *sites)
{
	close_if_open(&sites->fd);
	sites->fd = -1;
}
