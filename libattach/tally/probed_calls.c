#include "libattach/tally/probed_calls.h"

#include <stdio.h>
#include <sys/timerfd.h>

#include "libattach/attachment/stream.h"
#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/profile/space.h"
#include "libattach/tally/call_probes.h"
#include "libattach/watch/libbpf.h"
#include "profile/filter.h"
#include "profile/formats.h"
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

struct probed_calls {
	struct latt_attachment stream; // Its descriptor is a timer.
	struct profile *profile;
	struct images images;
	struct space space;
	struct call_probes probes;
	int64_t start_ns;
	bool is_stopping, has_exited, gave_last_piece;

	struct intern sites;
	size_t written_count;
	struct written *written; // For each of those.
	size_t return_count;
	uint64_t *returns; // Those of the sites that this look has found.
	int64_t untimed;

	struct latt_event event;
	char *text; // The event's.
	uint32_t frames[PROFILE_MAX_DEPTH];
};

// The first calls from a place come before its probe, and are taken to be like the rest.
static void take_site(struct probed_calls *calls, struct call_site site, struct call_counts counts)
{
	uint32_t id = intern_add(&calls->sites, &site, sizeof(site));
	if (id == calls->written_count) {
		struct written *written = ARRAY_APPEND(calls->written, calls->written_count);
		uint64_t *address = ARRAY_APPEND(calls->returns, calls->return_count);
		if (written)
			*written = (struct written){ 0 };
		if (address)
			*address = site.return_address;
	}
	if (id >= calls->written_count || site.function >= calls->probes.function_count) {
		calls->profile->fault = "out of memory";
		return;
	}
	calls->untimed += counts.timed ? 0 : (int64_t)counts.calls;
	double share = counts.timed ? (double)counts.calls / (double)counts.timed : 0;
	struct written now = { { (int64_t)counts.calls,
				 (int64_t)((double)counts.time_ns * share) } };
	int64_t change[] = { now.values[CALLS] - calls->written[id].values[CALLS],
			     now.values[TIME] - calls->written[id].values[TIME] };
	calls->written[id] = now;
	if (!change[CALLS] && !change[TIME])
		return;
	// The function's first address may be in code that was inlined into it.
	uint32_t *frames = calls->frames;
	size_t depth = space_name_stack(&calls->space, &calls->probes.functions[site.function], 1,
					false, frames);
	uint32_t function = depth ? frames[depth - 1] : 0;
	depth = space_name_stack(&calls->space, &(uint64_t){ site.return_address - 1 }, 1, false,
				 frames + 1);
	frames[0] = function;
	profile_add(calls->profile,
		    &(struct profile_sample){ 1 + depth, frames, .values = change });
}

static void look(struct probed_calls *calls)
{
	int map = calls->probes.sites;
	struct call_site site, *previous = NULL;
	struct call_counts counts;
	calls->untimed = 0;
	calls->return_count = 0;
	for (; libbpf.bpf_map_get_next_key(map, previous, &site) == 0; previous = &site) {
		if (intern_find(&calls->sites, &site, sizeof(site)) == INTERN_NONE &&
		    !calls->return_count)
			space_read_maps(&calls->space);
		if (libbpf.bpf_map_lookup_elem(map, &site, &counts) == 0)
			take_site(calls, site, counts);
	}
	if (!calls->gave_last_piece)
		call_probes_await_returns(&calls->probes, calls->returns, calls->return_count);
}

static void note_gaps(struct probed_calls *calls)
{
	uint64_t dropped = 0;
	libbpf.bpf_map_lookup_elem(calls->probes.dropped, &(uint32_t){ 0 }, &dropped);
	profile_add_lost(calls->profile, (int64_t)dropped);
	char note[160];
	snprintf(
		note, sizeof(note),
		"%ld calls have no time: no return to their caller was seen, as with a single call",
		calls->untimed);
	if (calls->untimed)
		profile_add_note(calls->profile, note);
}

static struct latt_event *begin_event(struct probed_calls *calls, enum latt_event_kind kind)
{
	calls->event =
		(struct latt_event){ kind, .time_ns = clock_now_ns(), .seq = calls->event.seq + 1,
				     .pid = calls->images.process->pid };
	return &calls->event;
}

static const struct latt_event *cut_piece(struct probed_calls *calls)
{
	calls->has_exited = process_has_exited(calls->images.process);
	calls->gave_last_piece = calls->is_stopping || calls->has_exited || calls->profile->fault;
	if (calls->gave_last_piece)
		call_probes_remove(&calls->probes);
	look(calls);
	if (calls->gave_last_piece)
		note_gaps(calls);
	calls->profile->duration_ns = clock_now_ns() - calls->start_ns;
	AUTO_PROFILE struct profile *piece =
		profile_filter(calls->profile, &(struct profile_filter){ 0 });
	calls->text = piece ? profile_pack(piece) : NULL;
	profile_clear(calls->profile);
	if (!calls->text) {
		calls->profile->fault = calls->profile->fault ?: "out of memory";
		return NULL;
	}
	begin_event(calls, LATT_EVENT_PROFILE)->profile.pprof = calls->text;
	return &calls->event;
}

static void set_timer(const struct probed_calls *calls, long delay_ns)
{
	timerfd_settime(calls->stream.fd, 0, &(struct itimerspec){ .it_value.tv_nsec = delay_ns },
			NULL);
}

static const struct latt_event *next(struct latt_attachment *stream)
{
	struct probed_calls *calls = (struct probed_calls *)stream;
	free(calls->text);
	calls->text = NULL;
	if (!calls->gave_last_piece) {
		if (read(stream->fd, &(uint64_t){ 0 }, sizeof(uint64_t)) < 0)
			return NULL;
		const struct latt_event *piece = cut_piece(calls);
		set_timer(calls, LOOK_EVERY_NS);
		return piece;
	}
	bool tells_exit = calls->has_exited && !stream->ended;
	stream->ended = true;
	if (!tells_exit)
		return NULL;
	struct latt_event *event = begin_event(calls, LATT_EVENT_PROCESS_EXIT);
	event->process_exit.status = event->process_exit.signal = LATT_UNKNOWN;
	return event;
}

static void stop(struct latt_attachment *stream)
{
	((struct probed_calls *)stream)->is_stopping = true;
	set_timer((struct probed_calls *)stream, 1);
}

static struct latt_error *close_stream(struct latt_attachment *stream)
{
	struct probed_calls *calls = (struct probed_calls *)stream;
	const char *fault = calls->profile ? calls->profile->fault : NULL;
	call_probes_deinit(&calls->probes);
	space_deinit(&calls->space);
	images_deinit(&calls->images);
	profile_destroy(calls->profile);
	intern_deinit(&calls->sites);
	close_if_open(&stream->fd);
	free(calls->written);
	free(calls->returns);
	free(calls->text);
	free(calls);
	return fault ? error_create(LATT_ERROR_SYSTEM, "the profile is cut short: %s", fault)
		     : NULL;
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
	space_init(&calls->space, &calls->images, process);
	space_read_maps(&calls->space);
	calls->probes.images = &calls->images;
	TRY(call_probes_init(&calls->probes, pattern));
	calls->start_ns = clock_now_ns();
	set_timer(calls, 1);
	return NULL;
}

struct latt_error *probed_calls_start(struct latt_process *process, const char *pattern,
				      struct latt_attachment **ret)
{
	static const struct stream_ops ops = { next, stop, close_stream };
	struct probed_calls *calls = calloc(1, sizeof(*calls));
	if (!calls)
		return error_no_memory();
	calls->stream.ops = &ops;
	struct latt_error *error = start(calls, process, pattern);
	if (error)
		latt_error_destroy(close_stream(&calls->stream));
	else
		*ret = &calls->stream;
	return error;
}
