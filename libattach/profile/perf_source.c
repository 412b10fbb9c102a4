// Reading the tap. Its records say what was mapped when, so each sample is unwound by the libraries
// of its own moment, even if those, or the process, have gone since.
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/process/tasks.h"
#include "libattach/profile/pieces.h"
#include "libattach/profile/source.h"
#include "libattach/profile/tap.h"
#include "proto/macros.h"

#define COLLECT_EVERY_NS (20 * NS_PER_MS)
#define NAME_SIZE 16
// Less than either of these is not worth a note.
#define MISSED_PERCENT 10
#define MISSED_PERIODS 10
#define BRIEF_CHILDREN 3      // So many make their parent's sampling quick,
#define QUICK_FOR_NS NS_PER_S // until there has been none for so long.

struct member {
	pid_t pid; // First, as in struct thread.
	char name[NAME_SIZE];
	size_t thread_count;
	bool was_sought; // We have tried to open it, which is put off until it has a sample.
	struct space space;
	struct unwinder *unwinder;
	uint64_t generation; // Of the space, when the unwinder was set up.
	bool can_unwind;
	uint64_t losses; // As many as there had been when we last read its maps.
};

struct thread {
	pid_t tid;
	char name[NAME_SIZE];
	struct member *member;
	pid_t parent; // The thread that started it, if we saw that; else 0.
	bool has_had_a_period;
	int brief_children;
	int64_t last_brief_child_ns;
	// For each CPU: the events whose samples count.
	struct {
		uint64_t usual;
		uint64_t quick; // 0 if there has been no such sample since the last usual one.
	} events[];
};

struct perf_source {
	struct source source;
	struct recording *recording;
	struct tap tap;
	void *members, *threads; // For tsearch().
	uint64_t losses;
	int64_t sampled_ns; // What the samples stand for, with those that were lost.
	int64_t last_brief_thread_ns;
	unsigned short random[3];
};

// The bodies of records.
struct task_record {
	uint32_t pid, parent_pid, tid, parent_tid;
};

struct name_record {
	uint32_t pid, tid;
	char name[];
};

struct mapping_record {
	uint32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, inode_generation;
	uint32_t protection, flags;
	char name[];
};

static void *find(void *const *tree, uint32_t id)
{
	void **node = tfind(&(pid_t){ (pid_t)id }, tree, array_compare_ints);
	return node ? *node : NULL;
}

// Zeros but for the id; or NULL.
static void *insert(struct perf_source *perf, void **tree, uint32_t id, size_t size)
{
	pid_t *entry = calloc(1, size);
	if (entry)
		*entry = (pid_t)id;
	if (entry && tsearch(entry, tree, array_compare_ints))
		return entry;
	free(entry);
	perf->recording->profile->fault = "out of memory";
	return NULL;
}

static void set_name(char name[NAME_SIZE], const char *text)
{
	snprintf(name, NAME_SIZE, "%.*s", NAME_SIZE - 1, text);
}

static void forget_program(struct member *member)
{
	struct images *images = member->space.images;
	latt_process_close(member->space.process);
	space_deinit(&member->space);
	space_init(&member->space, images, NULL);
	member->was_sought = false;
	member->generation = 0;
}

static void member_destroy(void *context)
{
	struct member *member = context;
	forget_program(member);
	free(member->unwinder);
	free(member);
}

static void seek_process(struct member *member)
{
	if (!member->was_sought)
		latt_error_destroy(latt_process_open(member->pid, &member->space.process));
	member->was_sought = true;
}

static void read_name(struct member *member, pid_t tid, char name[NAME_SIZE])
{
	struct task_stat stat;
	seek_process(member);
	if (member->space.process && task_read_stat(member->space.process, tid, &stat))
		set_name(name, stat.name);
}

// One that is new is a copy of `parent`; with none, it is read from /proc.
static struct member *member_of(struct perf_source *perf, uint32_t pid, const struct member *parent)
{
	struct member *member = find(&perf->members, pid);
	if (member || !(member = insert(perf, &perf->members, pid, sizeof(*member))))
		return member;
	space_init(&member->space, &perf->recording->images, NULL);
	member->losses = parent ? parent->losses : perf->losses;
	if (parent) {
		set_name(member->name, parent->name);
		space_inherit(&member->space, &parent->space);
	} else {
		read_name(member, member->pid, member->name);
		space_read_maps(&member->space);
	}
	return member;
}

static struct thread *thread_of(struct perf_source *perf, uint32_t pid, uint32_t tid,
				const struct thread *parent)
{
	struct thread *thread = find(&perf->threads, tid);
	if (thread)
		return thread;
	struct member *member = member_of(perf, pid, parent ? parent->member : NULL);
	size_t size = sizeof(*thread) + perf->tap.rings.cpu_count * sizeof(*thread->events);
	if (!member || !(thread = insert(perf, &perf->threads, tid, size)))
		return NULL;
	thread->member = member;
	member->thread_count++;
	thread->parent = parent ? parent->tid : 0;
	if (parent)
		set_name(thread->name, parent->name);
	else
		read_name(member, thread->tid, thread->name);
	return thread;
}

static void remove_thread(struct perf_source *perf, uint32_t tid)
{
	struct thread *thread = find(&perf->threads, tid);
	if (!thread)
		return;
	struct member *member = thread->member;
	tdelete(thread, &perf->threads, array_compare_ints);
	free(thread);
	if (--member->thread_count)
		return;
	tdelete(member, &perf->members, array_compare_ints);
	member_destroy(member);
}

static void on_fork(struct perf_source *perf, const struct task_record *record)
{
	// The exit of an earlier thread with that id may have been lost.
	const struct thread *stale = find(&perf->threads, record->tid);
	if (stale && stale->member->pid != (pid_t)record->pid)
		remove_thread(perf, record->tid);
	thread_of(perf, record->pid, record->tid, find(&perf->threads, record->parent_tid));
}

// The kernel starts each new thread a whole period away from its first sample, so one that is
// briefer never gets any. Where such threads keep coming, we sample faster and keep fewer.
static void note_brief_child(struct perf_source *perf, struct thread *parent, int64_t time_ns)
{
	if (time_ns - parent->last_brief_child_ns > QUICK_FOR_NS)
		parent->brief_children = 0;
	parent->last_brief_child_ns = time_ns;
	if (parent->brief_children >= BRIEF_CHILDREN - 1)
		perf->last_brief_thread_ns = time_ns;
	if (parent->brief_children == BRIEF_CHILDREN || ++parent->brief_children < BRIEF_CHILDREN)
		return;
	for (size_t cpu = 0; cpu < perf->tap.rings.cpu_count; cpu++)
		if (parent->events[cpu].quick && tap_is_quick(&perf->tap))
			return; // It has inherited such an event.
	seek_process(parent->member);
	if (parent->member->space.process)
		tap_quicken(&perf->tap, parent->member->space.process, parent->tid);
}

static void on_exit_of(struct perf_source *perf, uint32_t tid, int64_t time_ns)
{
	const struct thread *thread = find(&perf->threads, tid);
	struct thread *parent = thread && !thread->has_had_a_period
					? find(&perf->threads, (uint32_t)thread->parent)
					: NULL;
	if (parent)
		note_brief_child(perf, parent, time_ns);
	remove_thread(perf, tid);
}

static void on_name(struct perf_source *perf, const struct name_record *record, bool is_exec)
{
	struct thread *thread = thread_of(perf, record->pid, record->tid, NULL);
	if (!thread)
		return;
	set_name(thread->name, record->name);
	if (record->pid == record->tid)
		set_name(thread->member->name, record->name);
	if (is_exec)
		forget_program(thread->member);
}

static void on_mapping(struct perf_source *perf, const struct mapping_record *record)
{
	struct thread *thread = thread_of(perf, record->pid, record->tid, NULL);
	if (thread)
		space_add_mapping(
			&thread->member->space,
			&(struct mapping){ .start = record->start,
					   .end = record->start + record->size,
					   .inode = record->inode,
					   .executable = true,
					   .name = record->name,
					   .offset = record->inode ? record->offset : 0 });
}

static bool prepare_unwinder(struct perf_source *perf, struct member *member)
{
	struct space *space = &member->space;
	seek_process(member);
	// What was lost may have told of a library.
	if (member->losses != perf->losses)
		space_read_maps(space);
	member->losses = perf->losses;
	if (!member->unwinder)
		member->unwinder = calloc(1, sizeof(*member->unwinder));
	if (!member->unwinder || !space_prepare(space) || !space->loader.count)
		return false;
	if (member->generation != space->generation) {
		struct latt_error *error = unwinder_init(member->unwinder, &space->modules,
							 space->loader.libraries[0].start);
		member->unwinder->guesses = space->modules.use_debug_files = true;
		member->unwinder->is_of_the_past = true;
		member->can_unwind = !error;
		member->generation = space->generation;
		latt_error_destroy(error);
	}
	return member->can_unwind;
}

static size_t unwind_sample(struct perf_source *perf, struct member *member,
			    const struct ring_sample *sample)
{
	if (sample->abi != PERF_SAMPLE_REGS_ABI_64)
		return recording_name_stack(perf->recording, &member->space, NULL, 0,
					    UNWIND_NO_RULES);
	struct registers registers;
	arch_registers_from_sample(sample->registers, &registers);
	struct unwind_start start = unwind_start_from_registers(&registers);
	if (!prepare_unwinder(perf, member))
		return recording_name_stack(perf->recording, &member->space,
					    &(struct frame){ start.pc, start.pc }, 1,
					    UNWIND_NO_RULES);
	start.copy = sample->stack;
	start.copy_address = arch_sp(&registers);
	start.copy_size = sample->stack_size;
	struct unwinder *unwinder = member->unwinder;
	unwind(unwinder, &start);
	return recording_name_stack(perf->recording, &member->space, unwinder->frames,
				    unwinder->count, unwinder->end);
}

// Quick samples take the place of the usual ones, and are thinned out so that each which is kept
// stands for a whole period too.
static bool keeps_sample(struct perf_source *perf, struct thread *thread,
			 const struct ring_record *record)
{
	int64_t period_ns = (int64_t)((const struct ring_sample *)record->body)->period_ns;
	bool is_quick = period_ns < perf->tap.period_ns;
	uint64_t *quick = &thread->events[record->cpu].quick;
	uint64_t *event = is_quick ? quick : &thread->events[record->cpu].usual;
	*event = *event ?: record->event;
	if (*event != record->event)
		return false;
	thread->has_had_a_period |= !is_quick;
	if (!is_quick && *quick) {
		*quick = 0;
		return false;
	}
	perf->sampled_ns += period_ns;
	return !is_quick || nrand48(perf->random) % TAP_QUICKENING == 0;
}

static void on_sample(struct perf_source *perf, const struct ring_record *record)
{
	struct recording *recording = perf->recording;
	const struct ring_sample *sample = (const void *)record->body;
	struct thread *thread = thread_of(perf, sample->pid, sample->tid, NULL);
	if (!thread || !keeps_sample(perf, thread, record))
		return;
	size_t depth = unwind_sample(perf, thread->member, sample);
	if ((record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL) {
		memmove(recording->frames + 1, recording->frames, depth++ * sizeof(uint32_t));
		recording->frames[0] = profile_add_named_frame(recording->profile, "[kernel]");
	}
	recording_add(recording, recording->frames, depth, thread->member->name, thread->name,
		      recording->period_ns);
}

static void on_record(struct perf_source *perf, const struct ring_record *record)
{
	const void *body = record->body;
	switch (record->header.type) {
	case PERF_RECORD_SAMPLE:
		on_sample(perf, record);
		break;
	case PERF_RECORD_FORK:
		on_fork(perf, body);
		break;
	case PERF_RECORD_EXIT:
		on_exit_of(perf, ((const struct task_record *)body)->tid, record->time_ns);
		break;
	case PERF_RECORD_COMM:
		on_name(perf, body, record->header.misc & PERF_RECORD_MISC_COMM_EXEC);
		break;
	case PERF_RECORD_MMAP2:
		on_mapping(perf, body);
		break;
	case PERF_RECORD_THROTTLE:
		profile_add_note(perf->recording->profile,
				 "the kernel held samples back; lower --frequency");
		break;
	default:
		break;
	}
}

static int64_t collect(struct source *source)
{
	struct perf_source *perf = (struct perf_source *)source;
	size_t count;
	int64_t lost, now_ns = clock_now_ns();
	bool was_quick = tap_is_quick(&perf->tap);
	AUTO_FREE struct ring_record **records = rings_take(&perf->tap.rings, &count, &lost);
	FOR_EACH (record, records, count) {
		on_record(perf, *record);
		free(*record);
	}
	perf->losses += lost > 0;
	if (was_quick) // Few of them would have been kept.
		lost = (lost + TAP_QUICKENING - 1) / TAP_QUICKENING;
	profile_add_lost(perf->recording->profile, lost);
	perf->sampled_ns += lost * perf->tap.period_ns;
	// By this time the count of each thread's brief children begins again.
	if (tap_is_quick(&perf->tap) && now_ns - perf->last_brief_thread_ns > 2 * QUICK_FOR_NS)
		tap_slow_down(&perf->tap);
	return COLLECT_EVERY_NS;
}

static void destroy(struct perf_source *perf)
{
	tap_deinit(&perf->tap);
	tdestroy(perf->threads, free);
	tdestroy(perf->members, member_destroy);
	free(perf);
}

static void note_brief_threads(const struct perf_source *perf)
{
	int64_t due = perf->tap.cpu_time_ns / perf->tap.period_ns;
	int64_t missed = due - perf->sampled_ns / perf->tap.period_ns;
	if (perf->tap.excludes_kernel || missed < MISSED_PERIODS ||
	    100 * missed < MISSED_PERCENT * due)
		return;
	piece_note(perf->recording->profile,
		   "%ld%% of the CPU time got no sample, as that of brief threads does not; raise "
		   "--frequency",
		   100 * missed / due);
}

static void finish(struct source *source)
{
	struct perf_source *perf = (struct perf_source *)source;
	tap_stop(&perf->tap);
	collect(source);
	note_brief_threads(perf);
	destroy(perf);
}

struct latt_error *perf_source_create(struct recording *recording, struct source **ret)
{
	struct perf_source *perf = malloc(sizeof(*perf));
	if (!perf)
		return error_no_memory();
	*perf = (struct perf_source){ { collect, finish }, recording };
	struct latt_error *error = tap_init(&perf->tap, recording->process, recording->period_ns);
	if (error) {
		destroy(perf);
		return error;
	}
	uint32_t pid = (uint32_t)recording->process->pid;
	perf->random[1] = (unsigned short)clock_now_ns();
	FOR_EACH (tid, perf->tap.threads, perf->tap.thread_count)
		thread_of(perf, pid, (uint32_t)*tid, NULL);
	// Its vDSO, and any file that has been deleted, are to be had only while it lives.
	struct member *member = find(&perf->members, pid);
	if (member)
		space_prepare(&member->space);
	if (perf->tap.excludes_kernel)
		profile_add_note(recording->profile,
				 "time in the kernel is left out; it needs CAP_PERFMON, or "
				 "kernel.perf_event_paranoid at 1");
	*ret = &perf->source;
	return NULL;
}
