#include "libattach/threads/thread_db.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <proc_service.h>
#include <pthread.h>
#include <string.h>
#include <thread_db.h>

#include "libattach/core/thread_list.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define EXPORT __attribute__((visibility("default")))
// Enough for every read that a walk to the limit needs; a list that loops ends here.
#define MAX_READS (MAX_THREADS * 8L)

struct ps_prochandle {
	const struct loader *loader;
	uint64_t version_address;
	long reads_left;
	thread_db_visitor *visit;
	void *context;
	bool stopped;

	// The last description that it has looked up, which we have checked, and where that is.
	uint64_t description_address;
	uint32_t description[3];

	// libthread_db reads each descriptor, and then so do we. The target is read once.
	uint64_t cached;
	char cache[PTHREAD_MAX_SIZE];
};

static bool cache_descriptor(struct ps_prochandle *handle, uint64_t pthread)
{
	if (handle->cached == pthread)
		return true;
	bool read = read_bytes(&handle->loader->process->reader, pthread, handle->cache,
			       handle->loader->layout.pthread_size);
	handle->cached = read ? pthread : 0;
	return read;
}

// libthread_db sizes a buffer on its stack by one of the target's descriptions, and indexes it by
// others, all unchecked. A field's has three words: bits, count, offset. It swaps their bytes if
// the first is large.
static bool read_description(struct ps_prochandle *handle, const char *name, uint64_t address)
{
	const uint32_t *words = handle->description;
	uint64_t size = handle->loader->layout.pthread_size;
	handle->description_address = address;
	if (!READ_VALUE(&handle->loader->process->reader, address, &handle->description))
		return false;
	if (strcmp(name, "_thread_db_sizeof_pthread") == 0)
		return words[0] == size;
	if (has_prefix(name, "_thread_db_list_t_"))
		return words[0] <= UINT16_MAX && words[2] <= sizeof(uint64_t);
	if (has_prefix(name, "_thread_db_pthread_"))
		return words[0] <= UINT16_MAX && words[2] + 2 * sizeof(uint64_t) <= size;
	return true;
}

// The names and types of these callbacks are libthread_db's. We never stop or write to the target.

EXPORT ps_err_e ps_pdread(struct ps_prochandle *handle, psaddr_t pointer, void *buffer, size_t size)
{
	const struct glibc_layout *layout = &handle->loader->layout;
	uint64_t address = (uint64_t)pointer;
	if (handle->reads_left-- <= 0)
		return PS_ERR;
	// It refuses any version but its own, though the descriptors tell it all that it needs.
	if (address == handle->version_address) {
		strncpy(buffer, gnu_get_libc_version(), size);
		return PS_OK;
	}
	if (address == handle->description_address && size <= sizeof(handle->description)) {
		memcpy(buffer, handle->description, size);
		return PS_OK;
	}
	if (size == layout->pthread_size)
		cache_descriptor(handle, address);
	uint64_t offset = address - handle->cached;
	if (handle->cached && offset < layout->pthread_size &&
	    size <= layout->pthread_size - offset) {
		memcpy(buffer, handle->cache + offset, size);
		return PS_OK;
	}
	return read_bytes(&handle->loader->process->reader, address, buffer, size) ? PS_OK : PS_ERR;
}

EXPORT ps_err_e ps_pglobal_lookup(struct ps_prochandle *handle, const char *library,
				  const char *name, psaddr_t *ret)
{
	const struct loader *loader = handle->loader;
	uint64_t address = loader_libc_symbol(loader, name, NULL);
	if (!address)
		address = elf_symbol_find(&loader->process->reader, &loader->rtld, name, NULL);
	if (strcmp(name, "nptl_version") == 0 || strcmp(name, "__nptl_version") == 0)
		address = handle->version_address;
	if (has_prefix(name, "_thread_db_") && !read_description(handle, name, address))
		return PS_NOSYM;
	*ret = (psaddr_t)address;
	return address ? PS_OK : PS_NOSYM;
}

EXPORT pid_t ps_getpid(struct ps_prochandle *handle)
{
	return handle->loader->process->inner_pid;
}

EXPORT ps_err_e ps_pdwrite(struct ps_prochandle *handle, psaddr_t address, const void *data,
			   size_t size)
{
	return PS_ERR;
}

EXPORT ps_err_e ps_lgetregs(struct ps_prochandle *handle, lwpid_t tid, prgregset_t ret)
{
	return PS_ERR;
}

EXPORT ps_err_e ps_lsetregs(struct ps_prochandle *handle, lwpid_t tid, const prgregset_t registers)
{
	return PS_ERR;
}

EXPORT ps_err_e ps_lgetfpregs(struct ps_prochandle *handle, lwpid_t tid, prfpregset_t *ret)
{
	return PS_ERR;
}

EXPORT ps_err_e ps_lsetfpregs(struct ps_prochandle *handle, lwpid_t tid,
			      const prfpregset_t *registers)
{
	return PS_ERR;
}

static int on_thread(const td_thrhandle_t *thread, void *context)
{
	struct ps_prochandle *handle = context;
	uint64_t pthread = (uint64_t)thread->th_unique;
	// Before glibc has set up its lists, it makes up a main thread with no descriptor.
	if (pthread && cache_descriptor(handle, pthread))
		handle->stopped = !handle->visit(handle->context, pthread, handle->cache);
	return handle->stopped;
}

// A program with its own debugger inside has callbacks of the same names, which would get our
// handle.
static bool callbacks_are_ours(void)
{
	Dl_info ours, found;
	return dladdr(on_thread, &ours) && dladdr(dlsym(RTLD_DEFAULT, "ps_pdread"), &found) &&
	       ours.dli_fbase == found.dli_fbase;
}

bool thread_db_walk(const struct loader *loader, thread_db_visitor *visit, void *context,
		    enum walk_result *result_ret)
{
	// libthread_db keeps its agents on one list, with no lock.
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct ps_prochandle handle = {
		.loader = loader,
		.version_address = loader_libc_symbol(loader, "__nptl_version", NULL),
		.reads_left = MAX_READS,
		.visit = visit,
		.context = context,
	};
	td_thragent_t *agent;
	pthread_mutex_lock(&lock);
	bool usable = callbacks_are_ours() && td_ta_new(&handle, &agent) == TD_OK;
	if (usable) {
		td_err_e error = td_ta_thr_iter(agent, on_thread, &handle, TD_THR_ANY_STATE,
						TD_THR_LOWEST_PRIORITY, TD_SIGNO_MASK,
						TD_THR_ANY_USER_FLAGS);
		td_ta_delete(agent);
		*result_ret = handle.stopped   ? WALK_STOPPED
			      : error == TD_OK ? WALK_DONE
					       : WALK_BROKEN;
	}
	pthread_mutex_unlock(&lock);
	return usable;
}
