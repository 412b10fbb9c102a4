#include "libattach/threads/threads.h"

#include <sys/syscall.h>

#include "arch/engine.h"
#include "libattach/base/array.h"
#include "libattach/base/scope.h"
#include "libattach/core/tls.h"
#include "libattach/threads/thread_db.h"
#include "proto/macros.h"

#define WALK_TRIES 3
// _dl_initial_dtv is among the few words after the list of TLS modules.
#define INITIAL_DTV_SEARCH_WORDS 8
#define DESCRIPTOR_ALIGNMENT 32
#define DESCRIPTOR_SEARCH_SIZE 131072

struct walk {
	const struct loader *loader;
	size_t count;
	size_t visits, max_visits;
	struct thread_entry *entries;
};

static bool collect(void *context, uint64_t pthread, const void *descriptor)
{
	struct walk *walk = context;
	struct thread_entry entry, *slot;
	if (thread_entry_parse(&walk->loader->layout, pthread, descriptor, &entry) &&
	    entry.tid > 0 && (slot = ARRAY_APPEND(walk->entries, walk->count)))
		*slot = entry;
	return ++walk->visits < walk->max_visits;
}

static bool read_and_collect(void *context, uint64_t pthread)
{
	const struct loader *loader = ((struct walk *)context)->loader;
	char descriptor[PTHREAD_MAX_SIZE];
	return !read_bytes(&loader->process->reader, pthread, descriptor,
			   loader->layout.pthread_size) ||
	       collect(context, pthread, descriptor);
}

static int compare_tids(const void *left, const void *right)
{
	return ((const struct thread_entry *)left)->tid - ((const struct thread_entry *)right)->tid;
}

// With nothing stopped, a walk can stray into the cache of unused stacks and circle there. So it is
// bounded by what the kernel counts, and tried again.
static void walk_descriptors(struct walk *walk, enum thread_source source)
{
	const struct loader *loader = walk->loader;
	enum walk_result result = WALK_BROKEN;
	for (int tries = 0; result != WALK_DONE && tries < WALK_TRIES; tries++) {
		walk->count = walk->visits = 0;
		if (source == THREADS_BY_THREAD_DB &&
		    thread_db_walk(loader, collect, walk, &result))
			continue;
		if (!loader->layout.stack_used || !loader->layout.stack_user)
			return;
		result = thread_list_walk(&loader->process->reader, &loader->layout,
					  read_and_collect, walk);
	}
	if (walk->count)
		qsort(walk->entries, walk->count, sizeof(*walk->entries), compare_tids);
}

// The loader allocates the first DTV right after the descriptor, or in a fresh page just below it.
static bool search_near_dtv(const struct loader *loader, uint64_t dtv, struct thread_entry *ret)
{
	const struct reader *reader = &loader->process->reader;
	uint64_t start = ALIGN_DOWN(dtv - 2 * loader->layout.pthread_size, DESCRIPTOR_ALIGNMENT);
	for (uint64_t at = start; at - start < DESCRIPTOR_SEARCH_SIZE; at += DESCRIPTOR_ALIGNMENT)
		if (thread_entry_read(reader, &loader->layout, at, ret))
			return true;
	return false;
}

// With no libpthread nobody has told the kernel where the one descriptor is. But the first DTV
// points at libc's static TLS, which lies a known distance from it; except in glibc 2.17, which
// fills that entry in only on demand.
static bool find_lone_descriptor(const struct loader *loader, struct thread_entry *ret)
{
	const struct reader *reader = &loader->process->reader;
	const struct library *libc = loader_library_named(loader, "libc.so.6");
	if (!libc || !loader->layout.tls_slotinfo_list)
		return false;
	for (size_t i = 1; i <= INITIAL_DTV_SEARCH_WORDS; i++) {
		uint64_t dtv = read_word_or_0(reader, loader->layout.tls_slotinfo_list + i * 8);
		uint64_t slot = dtv + libc->entry.tls_module * sizeof(struct dtv_entry);
		uint64_t block = read_word_or_0(reader, slot);
		if (block == DTV_UNALLOCATED
			    ? search_near_dtv(loader, dtv, ret)
			    : thread_entry_read(reader, &loader->layout,
						cpu_pthread_of_static_tls(
							block, libc->entry.tls_static_offset),
						ret))
			return true;
	}
	return false;
}

// Each thread registers a list head inside its descriptor with the kernel, which hands it out.
bool threads_find_entry(const struct loader *loader, pid_t tid, struct thread_entry *ret)
{
	const struct latt_process *process = loader->process;
	struct glibc_layout layout = loader->layout;
	uint64_t head = 0;
	size_t size;
	syscall(SYS_get_robust_list, tid, &head, &size);
	if (!head)
		return tid == process->pid && !layout.keys && find_lone_descriptor(loader, ret);
	// A static program has no descriptors for debuggers. What we can check by content still
	// holds.
	bool guessed = !layout.pthread_size;
	if (guessed)
		arch_old_pthread_layout(&layout);
	if (!thread_entry_read(&process->reader, &layout, head - ARCH_PTHREAD_ROBUST_HEAD, ret) ||
	    ret->tid != task_inner_tid(process, tid))
		return false;
	if (guessed)
		*ret = (struct thread_entry){ .pthread = ret->pthread,
					      .tid = ret->tid,
					      .in_user_code = ret->in_user_code,
					      .stack_low = ret->stack_low,
					      .stack_high = ret->stack_high };
	return true;
}

static void read_stat(void *context, size_t index)
{
	const struct threads_reading *reading = context;
	const struct latt_process *process = reading->process;
	struct thread *thread = &reading->threads.threads[index];
	thread->inner_tid = task_inner_tid(process, thread->tid);
	if (!task_read_stat(process, thread->tid, &thread->stat) ||
	    (thread->stat.exiting && thread->tid != process->pid))
		thread->tid = 0;
}

struct latt_error *threads_reading_init(struct threads_reading *reading,
					const struct latt_process *process)
{
	*reading = (struct threads_reading){ process };
	size_t count;
	AUTO_FREE pid_t *tids = tasks_list(process, &count);
	if (!tids)
		return process_gone_error(process);
	if (count > MAX_THREADS)
		return error_create(
			LATT_ERROR_UNSUPPORTED,
			"process %d has %zu threads, past the limit of %d; leave them out "
			"with --only",
			process->pid, count, MAX_THREADS);
	reading->threads = (struct threads){ count, calloc(count, sizeof(struct thread)) };
	if (!reading->threads.threads)
		return error_no_memory();
	for (size_t i = 0; i < count; i++)
		reading->threads.threads[i].tid = tids[i];
	reading->job = (struct thread_job){ count, read_stat, reading };
	thread_job_start(&reading->job);
	return NULL;
}

void threads_reading_deinit(struct threads_reading *reading)
{
	thread_job_finish(&reading->job);
	free(reading->threads.threads);
}

static bool join(const struct walk *walk, struct thread *thread)
{
	const struct thread_entry *entry =
		walk->count ? bsearch(&(struct thread_entry){ .tid = thread->inner_tid },
				      walk->entries, walk->count, sizeof(*entry), compare_tids)
			    : NULL;
	if (entry)
		thread->entry = *entry;
	else if (!threads_find_entry(walk->loader, thread->tid, &thread->entry))
		thread->entry = (struct thread_entry){ 0 };
	return thread->entry.pthread;
}

void threads_reading_finish(struct threads_reading *reading, const struct loader *loader,
			    enum thread_source source, struct threads *ret)
{
	size_t count = reading->threads.count;
	struct walk walk = { .loader = loader, .max_visits = 2 * count + 64 };
	if (source >= THREADS_BY_TABLE)
		walk_descriptors(&walk, source);
	thread_job_finish(&reading->job);
	*ret = (struct threads){ 0, reading->threads.threads };
	for (size_t i = 0; i < count; i++) {
		struct thread *thread = &ret->threads[i];
		// One that has exited meanwhile is left out, not half known.
		if (thread->tid && !join(&walk, thread))
			read_stat(reading, i);
		if (thread->tid)
			ret->threads[ret->count++] = *thread;
	}
	reading->threads = (struct threads){ 0 };
	free(walk.entries);
}

struct latt_error *threads_read(const struct loader *loader, enum thread_source source,
				struct threads *ret)
{
	struct threads_reading reading;
	TRY(threads_reading_init(&reading, loader->process));
	threads_reading_finish(&reading, loader, source, ret);
	return NULL;
}
