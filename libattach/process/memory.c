// Reading and writing a process's memory.
#include <string.h>
#include <sys/uio.h>

#include "libattach/base/scope.h"
#include "libattach/process/read_ahead.h"
#include "proto/macros.h"

// process_vm_readv is several times faster than /proc/PID/mem, but goes by number: it fails once
// that thread has exited, and some sandboxes forbid it.
size_t process_read_some(const struct latt_process *process, uint64_t address, void *buffer,
			 size_t size)
{
	struct iovec local = { buffer, size }, remote = { (void *)address, size };
	ssize_t length = process_vm_readv(process->live_tid, &local, 1, &remote, 1, 0);
	if (length < 0 && errno != EFAULT)
		length = pread(process->memory, buffer, size, (off_t)address);
	return length < 0 ? 0 : (size_t)length;
}

static bool read_now(const struct latt_process *process, uint64_t address, void *buffer,
		     size_t size)
{
	return process_read_some(process, address, buffer, size) == size;
}

bool process_read(const struct reader *reader, uint64_t address, void *buffer, size_t size)
{
	const struct latt_process *process = (const struct latt_process *)reader;
	if (process->read_ahead && read_ahead_copy(process->read_ahead, address, buffer, size))
		return true;
	struct page_cache *cache = process->page_cache;
	uint64_t page = ALIGN_DOWN(address, CPU_PAGE_SIZE);
	if (!cache || !page || size > CPU_PAGE_SIZE - (address - page))
		return read_now(process, address, buffer, size);
	if (cache->address != page)
		cache->address = read_now(process, page, cache->bytes, CPU_PAGE_SIZE) ? page : 0;
	if (cache->address)
		memcpy(buffer, cache->bytes + (address - page), size);
	return cache->address;
}

void process_cache_begin(struct latt_process *process, struct page_cache *cache)
{
	cache->address = 0;
	process->page_cache = cache;
}

void process_cache_end(struct latt_process *process)
{
	process->page_cache = NULL;
}

struct latt_error *process_write(struct latt_process *process, uint64_t address, const void *data,
				 size_t size)
{
	ssize_t length = pwrite(process->memory, data, size, (off_t)address);
	if (length == (ssize_t)size)
		return NULL;
	if (length == 0)
		return process_gone_error(process);
	return error_from_errno(length < 0 ? errno : EFAULT, "cannot write at %#lx in process %d",
				address, process->pid);
}

char *process_read_string(const struct latt_process *process, uint64_t address)
{
	char start[512];
	long length = read_string(&process->reader, address, start, sizeof(start));
	if (length < (long)sizeof(start))
		return length < 0 ? NULL : strdup(start);
	char *text = malloc((size_t)length + 1);
	if (text && read_string(&process->reader, address, text, (size_t)length + 1) >= 0)
		return text;
	free(text);
	return NULL;
}
