// Threads and their blocks of thread-local variables, as latt_inspect() finds them.
#include <string.h>

#include "libattach/print/printing.h"
#include "proto/macros.h"

struct latt_error *printing_read_threads(struct printing *printing)
{
	const struct latt_inspect_opts opts = { sizeof(opts),
						LATT_INSPECT_THREADS | LATT_INSPECT_TLS };
	return printing->snapshot
		       ? NULL
		       : latt_inspect(printing->loader.process, &opts, &printing->snapshot);
}

struct latt_error *printing_choose_thread(struct printing *printing)
{
	if (printing->thread)
		return NULL;
	TRY(printing_read_threads(printing));
	const struct latt_snapshot *snapshot = printing->snapshot;
	FOR_EACH (thread, snapshot->threads, snapshot->thread_count) {
		if (!printing->opts.tid || (*thread)->tid == printing->opts.tid) {
			printing->thread = *thread;
			return NULL;
		}
	}
	return error_create(
		LATT_ERROR_NO_PROCESS,
		"process %d has no thread %ld; see which it has with lateattach inspect %d",
		snapshot->pid, printing->opts.tid, snapshot->pid);
}

static struct latt_error *unavailable(const struct latt_snapshot *snapshot)
{
	const char *why = "its block was not found";
	FOR_EACH (gap, snapshot->incomplete, snapshot->incomplete_count)
		if (strcmp((*gap)->part, "tls") == 0 || strcmp((*gap)->part, "threads") == 0)
			why = (*gap)->reason;
	return error_create(LATT_ERROR_UNSUPPORTED, "the thread-local variable is unavailable; %s",
			    why);
}

struct latt_error *printing_find_block(struct printing *printing, const struct library *library,
				       uint64_t *ret)
{
	TRY(printing_choose_thread(printing));
	const struct latt_snapshot *snapshot = printing->snapshot;
	const struct latt_thread *thread = printing->thread;
	int64_t id = 0;
	FOR_EACH (module, snapshot->tls_modules, snapshot->tls_module_count)
		if ((*module)->library && (*module)->library->bias == library->entry.bias)
			id = (*module)->id;
	if (!id || !thread->tls)
		return unavailable(snapshot);
	FOR_EACH (block, thread->tls, thread->tls_count) {
		if (block->id == id) {
			*ret = block->value;
			return NULL;
		}
	}
	return error_create(LATT_ERROR_NOT_FOUND,
			    "the thread has no copy yet of the thread-local variables of %s; it "
			    "gets one when it first uses them",
			    library_short_name(library));
}
