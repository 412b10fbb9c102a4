#include "libattach/tally/probed_calls.h"

#include <stdio.h>
#include <string.h>
#include <sys/timerfd.h>

#include "libattach/attachment/stream.h"
#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/probes/libbpf.h"
#include "libattach/process/tasks.h"
#include "libattach/profile/pieces.h"
#include "libattach/profile/space.h"
#include "libattach/tally/call_probes.h"
#include "proto/macros.h"

#define LOOK_EVERY_NS (50 * NS_PER_MS)

enum {
	CALLS,
	TIME,
	TYPE_COUNT
};

struct written {
	int64_t values[TYPE_COUNT];
};

struct member {
	struct probe_set set; // It owns the process.
	struct space space;
	bool has_exited; // Before this look began.
	struct intern sites;
	size_t written_count;
	struct written *written; // For each of those.
	size_t return_count;
	uint64_t *returns; // Those of the sites that this look has found.
	int64_t untimed;
};

struct probed_calls {
	struct latt_attachment stream; // Its descriptor is a timer.
	struct profile *profile;
	struct images images;
	struct call_probes probes;
	int64_t start_ns;
	bool follows, is_stopping, has_exited, gave_last_piece;

	size_t member_count;
	struct member **members;
	uint32_t next_number;
	size_t elder_count;
	pid_t *elders;	 // Children from before we came.
	int64_t untimed; // Of the members that have gone.

	struct pieces pieces;
	uint32_t frames[PROFILE_MAX_DEPTH];
};

static struct latt_error *add_member(struct probed_calls *calls, pid_t pid)
{
	AUTO_FREE struct member *member = calloc(1, sizeof(*member));
	if (!member)
		return error_no_memory();
	TRY(latt_process_open(pid, &member->set.process));
	struct member **slot = ARRAY_APPEND(calls->members, calls->member_count);
	if (!slot) {
		latt_process_close(member->set.process);
		return error_no_memory();
	}
	member->set.number = calls->next_number++;
	space_init(&member->space, &calls->images, member->set.process);
	*slot = member;
	member = NULL;
	return NULL;
}

static void member_destroy(struct probed_calls *calls, struct member *member)
{
	call_probes_remove(&calls->probes, &member->set);
	calls->untimed += member->untimed;
	space_deinit(&member->space);
	latt_process_close(member->set.process);
	intern_deinit(&member->sites);
	free(member->written);
	free(member->returns);
	free(member);
}

static bool is_known(const struct probed_calls *calls, pid_t pid)
{
	FOR_EACH (member, calls->members, calls->member_count)
		if ((*member)->set.process->pid == pid)
			return true;
	return array_has_int(calls->elders, calls->elder_count, pid);
}

static void add_children(struct probed_calls *calls, const struct latt_process *parent)
{
	size_t count = 0;
	AUTO_FREE pid_t *pids = tasks_list_children(parent, &count);
	FOR_EACH (pid, pids, count) {
		if (is_known(calls, *pid))
			continue;
		struct latt_error *error = add_member(calls, *pid);
		if (error && latt_error_code(error) != LATT_ERROR_NO_PROCESS)
			profile_add_note(calls->profile, latt_error_message(error));
		latt_error_destroy(error);
	}
}

static void probe_what_is_new(struct probed_calls *calls)
{
	for (size_t i = 0; i < calls->member_count; i++) {
		struct probe_set *set = &calls->members[i]->set;
		uint32_t before = set->functions.count;
		struct latt_error *error = call_probes_extend(&calls->probes, set);
		if (error)
			profile_add_note(calls->profile, latt_error_message(error));
		latt_error_destroy(error);
		if (set->functions.count > before) {
			space_read_maps(&calls->members[i]->space);
			profile_add_note(
				calls->profile,
				"new libraries and children got their probes a moment late, so "
				"their first calls may be missing");
		}
		if (calls->follows)
			add_children(calls, set->process);
	}
}

// Its first address may be in code that was inlined into it.
static uint32_t name_function(struct probed_calls *calls, uint32_t id)
{
	struct probed_function function;
	memcpy(&function, intern_data(&calls->probes.functions, id), sizeof(function));
	struct named named = images_name(&calls->images, function.image, function.address);
	return named.count ? named.frames[named.count - 1] : 0;
}

// The first calls from a place come before its probe, and are taken to be like the rest.
static void take_site(struct probed_calls *calls, struct member *member, struct call_site site,
		      struct call_counts counts)
{
	uint32_t id = intern_add(&member->sites, &site, sizeof(site));
	if (id == member->written_count) {
		if (!member->return_count)
			space_read_maps(&member->space);
		uint64_t *address = ARRAY_APPEND(member->written, member->written_count)
					    ? ARRAY_APPEND(member->returns, member->return_count)
					    : NULL;
		if (address)
			*address = site.return_address;
	}
	if (id >= member->written_count || site.function >= calls->probes.functions.count) {
		calls->profile->fault = "out of memory";
		return;
	}
	member->untimed += counts.timed ? 0 : (int64_t)counts.calls;
	double share = counts.timed ? (double)counts.calls / (double)counts.timed : 0;
	struct written now = { { (int64_t)counts.calls,
				 (int64_t)((double)counts.time_ns * share) } };
	int64_t change[] = { now.values[CALLS] - member->written[id].values[CALLS],
			     now.values[TIME] - member->written[id].values[TIME] };
	member->written[id] = now;
	if (!change[CALLS] && !change[TIME])
		return;
	uint32_t *frames = calls->frames;
	frames[0] = name_function(calls, site.function);
	size_t depth = space_name_stack(&member->space, &(uint64_t){ site.return_address - 1 }, 1,
					false, frames + 1);
	profile_add(calls->profile,
		    &(struct profile_sample){ 1 + depth, frames, .values = change });
}

static void read_sites(struct probed_calls *calls)
{
	int map = calls->probes.sites;
	struct call_site site, *previous = NULL;
	struct call_counts counts;
	for (; libbpf.bpf_map_get_next_key(map, previous, &site) == 0; previous = &site)
		FOR_EACH (member, calls->members, calls->member_count)
			if ((*member)->set.number == site.process &&
			    libbpf.bpf_map_lookup_elem(map, &site, &counts) == 0)
				take_site(calls, *member, site, counts);
}

static void forget_sites(struct probed_calls *calls, const struct member *member)
{
	for (uint32_t id = 0; id < member->sites.count; id++) {
		struct call_site site;
		memcpy(&site, intern_data(&member->sites, id), sizeof(site));
		call_probes_forget(&calls->probes, site);
	}
}

static void look(struct probed_calls *calls)
{
	FOR_EACH (each, calls->members, calls->member_count) {
		struct member *member = *each;
		member->untimed = 0;
		member->return_count = 0;
		member->has_exited = process_has_exited(member->set.process);
	}
	read_sites(calls);
	size_t kept = 0;
	FOR_EACH (each, calls->members, calls->member_count) {
		struct member *member = *each;
		if (member->has_exited)
			forget_sites(calls, member);
		if (member->has_exited || calls->gave_last_piece) {
			member_destroy(calls, member);
			continue;
		}
		call_probes_await_returns(&calls->probes, &member->set, member->returns,
					  member->return_count);
		calls->members[kept++] = member;
	}
	calls->member_count = kept;
	probe_what_is_new(calls);
}

static void note_gaps(struct probed_calls *calls)
{
	uint64_t dropped = 0;
	libbpf.bpf_map_lookup_elem(calls->probes.dropped, &(uint32_t){ 0 }, &dropped);
	profile_add_lost(calls->profile, (int64_t)dropped);
	if (calls->untimed)
		piece_note(calls->profile,
			   "%ld calls have no time: no return to their caller was seen, as with a "
			   "single call",
			   calls->untimed);
}

// Its probes then last only until anybody ends a probe of the same function.
static bool has_outlived_main_thread(struct latt_process *process)
{
	return !task_has_memory(process, process->pid) && process_follow_live_thread(process) &&
	       process->live_tid != process->pid;
}

static const struct latt_event *look_and_give(struct probed_calls *calls)
{
	FOR_EACH (member, calls->members, calls->member_count)
		if ((*member)->set.functions.count &&
		    has_outlived_main_thread((*member)->set.process))
			profile_add_note(calls->profile, "uprobes end with the main thread, so "
							 "later calls may be missing");
	calls->has_exited = process_has_exited(calls->images.process);
	calls->gave_last_piece = calls->is_stopping || calls->has_exited || calls->profile->fault;
	if (calls->gave_last_piece) {
		FOR_EACH (member, calls->members, calls->member_count)
			call_probes_remove(&calls->probes, &(*member)->set);
		closer_deinit(&calls->probes.closer);
	}
	look(calls);
	if (calls->gave_last_piece)
		note_gaps(calls);
	calls->profile->duration_ns = clock_now_ns() - calls->start_ns;
	calls->profile->time_ns = clock_calendar_ns() - calls->profile->duration_ns;
	return pieces_give(&calls->pieces, calls->images.process->pid,
			   piece_pack(piece_cut(calls->profile), calls->profile), 0);
}

static void set_timer(const struct probed_calls *calls, long delay_ns)
{
	timerfd_settime(calls->stream.fd, 0, &(struct itimerspec){ .it_value.tv_nsec = delay_ns },
			NULL);
}

static const struct latt_event *next(struct latt_attachment *stream)
{
	struct probed_calls *calls = (struct probed_calls *)stream;
	if (!calls->gave_last_piece) {
		if (read(stream->fd, &(uint64_t){ 0 }, sizeof(uint64_t)) < 0)
			return NULL;
		const struct latt_event *piece = look_and_give(calls);
		set_timer(calls, LOOK_EVERY_NS);
		return piece;
	}
	bool tells_exit = calls->has_exited && !stream->ended;
	stream->ended = true;
	return tells_exit ? pieces_give_exit(&calls->pieces, calls->images.process->pid) : NULL;
}

static void stop(struct latt_attachment *stream)
{
	((struct probed_calls *)stream)->is_stopping = true;
	set_timer((struct probed_calls *)stream, 1);
}

static struct latt_error *close_stream(struct latt_attachment *stream)
{
	struct probed_calls *calls = (struct probed_calls *)stream;
	struct latt_error *error = piece_error(calls->profile);
	if (!error && calls->gave_last_piece && !calls->probes.functions.count)
		error = error_create(
			LATT_ERROR_NOT_FOUND,
			"no function of process %d has matched '%s'; look for its name with nm",
			calls->images.process->pid, calls->probes.pattern);
	FOR_EACH (member, calls->members, calls->member_count)
		member_destroy(calls, *member);
	call_probes_deinit(&calls->probes);
	images_deinit(&calls->images);
	profile_destroy(calls->profile);
	close_if_open(&stream->fd);
	free((void *)calls->members);
	free(calls->elders);
	pieces_deinit(&calls->pieces);
	free(calls);
	return error;
}

static struct latt_error *start(struct probed_calls *calls, struct latt_process *process,
				const char *pattern)
{
	calls->stream.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	calls->profile = profile_create();
	if (calls->stream.fd < 0 || !calls->profile)
		return error_from_errno(errno, "cannot begin a profile");
	profile_add_type(calls->profile, "calls", "count");
	profile_add_type(calls->profile, "time", "nanoseconds");
	calls->profile->shown = TIME;
	images_init(&calls->images, calls->profile, process);
	calls->probes.images = &calls->images;
	TRY(call_probes_init(&calls->probes, pattern));
	calls->elders = tasks_list_children(process, &calls->elder_count);
	TRY(add_member(calls, process->pid));
	if (process_has_exited(process)) // So the number may be another's by now.
		return process_gone_error(process);
	space_read_maps(&calls->members[0]->space);
	TRY(call_probes_extend(&calls->probes, &calls->members[0]->set));
	calls->start_ns = clock_now_ns();
	set_timer(calls, 1);
	return NULL;
}

struct latt_error *probed_calls_start(struct latt_process *process, const char *pattern,
				      bool follows, struct latt_attachment **ret)
{
	static const struct stream_ops ops = { next, stop, close_stream };
	struct probed_calls *calls = calloc(1, sizeof(*calls));
	if (!calls)
		return error_no_memory();
	calls->stream.ops = &ops;
	calls->follows = follows;
	struct latt_error *error = start(calls, process, pattern);
	if (error)
		latt_error_destroy(close_stream(&calls->stream));
	else
		*ret = &calls->stream;
	return error;
}
