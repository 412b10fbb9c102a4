// latt_profile(): a thread that collects samples, and hands them over in pieces.
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>

#include "libattach/attachment/stream.h"
#include "libattach/base/clock.h"
#include "libattach/base/opts.h"
#include "libattach/base/scope.h"
#include "libattach/base/thread.h"
#include "libattach/profile/pieces.h"
#include "libattach/profile/source.h"
#include "libattach/trace/sample.h"

#define DEFAULT_FREQUENCY 99 // Not in step with a program's timers.
#define MAX_FREQUENCY 10000
#define PIECE_EVERY_NS (250 * NS_PER_MS)

struct profiler {
	struct latt_attachment stream;
	struct recording recording;
	struct source *source;
	pthread_t thread;
	int quit; // An eventfd, as the stream's descriptor is.
	int64_t start_ns;

	// While the last piece has not been taken, the next only grows.
	_Atomic(char *) piece;
	_Atomic bool has_finished; // From then on the recording is the caller's.
	bool has_exited, gave_last_piece;

	struct pieces pieces;
};

// Returns false once it is time to finish.
static bool pause_for(struct profiler *profiler, int64_t duration_ns)
{
	struct pollfd fds[] = { { profiler->recording.process->pidfd, POLLIN },
				{ profiler->quit, POLLIN } };
	ppoll(fds, ARRAY_SIZE(fds),
	      &(struct timespec){ duration_ns / NS_PER_S, duration_ns % NS_PER_S }, NULL);
	profiler->has_exited = fds[0].revents;
	return !fds[0].revents && !fds[1].revents;
}

static void *record(void *context)
{
	struct profiler *profiler = context;
	struct profile *profile = profiler->recording.profile;
	for (bool goes_on = true; goes_on && !profile->fault;) {
		goes_on = pause_for(profiler, profiler->source->collect(profiler->source));
		// The time since the last look is owed too, and may be most of a short recording.
		if (!goes_on && !profiler->has_exited && profiler->recording.wall)
			profiler->source->collect(profiler->source);
		int64_t duration_ns = clock_now_ns() - profiler->start_ns;
		bool is_due = duration_ns / PIECE_EVERY_NS != profile->duration_ns / PIECE_EVERY_NS;
		profile->duration_ns = duration_ns;
		if (goes_on && is_due && !profiler->piece) {
			profiler->piece = piece_pack(piece_cut(profile), profile);
			eventfd_write(profiler->stream.fd, 1);
		}
	}
	profiler->source->finish(profiler->source);
	profiler->has_finished = true;
	eventfd_write(profiler->stream.fd, 1);
	return NULL;
}

static const struct latt_event *next(struct latt_attachment *stream)
{
	struct profiler *profiler = (struct profiler *)stream;
	eventfd_read(stream->fd, &(eventfd_t){ 0 });
	bool has_finished = profiler->has_finished;
	struct profile *whole = profiler->recording.profile;
	pid_t pid = profiler->recording.process->pid;
	char *text = atomic_exchange(&profiler->piece, NULL);
	if (!text && has_finished && !profiler->gave_last_piece) {
		profiler->gave_last_piece = true;
		text = piece_pack(piece_cut(whole), whole);
	}
	if (text)
		return pieces_give(&profiler->pieces, pid, text, 0);
	if (!has_finished || stream->ended)
		return NULL;
	stream->ended = true;
	return profiler->has_exited ? pieces_give_exit(&profiler->pieces, pid) : NULL;
}

static void stop(struct latt_attachment *stream)
{
	eventfd_write(((struct profiler *)stream)->quit, 1);
}

static void destroy(struct profiler *profiler)
{
	images_deinit(&profiler->recording.images);
	profile_destroy(profiler->recording.profile);
	latt_process_close(profiler->recording.process);
	close_if_open(&profiler->stream.fd);
	close_if_open(&profiler->quit);
	free(profiler->piece);
	pieces_deinit(&profiler->pieces);
	free(profiler);
}

static struct latt_error *close_stream(struct latt_attachment *stream)
{
	struct profiler *profiler = (struct profiler *)stream;
	stop(stream);
	pthread_join(profiler->thread, NULL);
	struct latt_error *error = piece_error(profiler->recording.profile);
	destroy(profiler);
	return error;
}

static struct latt_error *check_perf(const struct latt_process *process)
{
	struct sampler sampler;
	if (!sampler_init(&sampler, process, process->live_tid))
		return errno == ESRCH ? NULL : error_from_errno(errno, "cannot open a perf event");
	sampler_deinit(&sampler);
	return NULL;
}

static struct latt_error *create_source(struct profiler *profiler, const char *route)
{
	struct recording *recording = &profiler->recording;
	if (route && strcmp(route, "ptrace") == 0)
		return polling_source_create(recording, true, &profiler->source);
	struct latt_error *error = recording->wall
					   ? check_perf(recording->process)
					   : perf_source_create(recording, &profiler->source);
	if (!error)
		return recording->wall ? polling_source_create(recording, false, &profiler->source)
				       : NULL;
	if (route || process_has_exited(recording->process))
		return error;
	piece_note(recording->profile, "running threads were stopped by ptrace for each sample: %s",
		   latt_error_message(error));
	latt_error_destroy(error);
	return polling_source_create(recording, true, &profiler->source);
}

static struct latt_error *start(struct profiler *profiler, struct latt_process *process,
				const struct latt_profile_opts *opts)
{
	struct recording *recording = &profiler->recording;
	struct profile *profile = recording->profile = profile_create();
	profiler->stream.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	profiler->quit = eventfd(0, EFD_CLOEXEC);
	if (!profile || profiler->stream.fd < 0 || profiler->quit < 0)
		return error_from_errno(errno, "cannot begin a profile");
	TRY(latt_process_open(process->pid, &recording->process));
	if (process_has_exited(process)) // So the number may be another's by now.
		return process_gone_error(process);
	recording->wall = opts->flags & LATT_PROFILE_WALL;
	recording->period_ns = NS_PER_S / (opts->frequency ?: DEFAULT_FREQUENCY);
	images_init(&recording->images, profile, recording->process);
	profile_add_type(profile, "samples", "count");
	profile_add_type(profile, recording->wall ? "wall" : "cpu", "nanoseconds");
	profile->shown = 1;
	profile->period = recording->period_ns;

	profile->time_ns = clock_calendar_ns();
	profiler->start_ns = clock_now_ns();
	TRY(create_source(profiler, opts->route));
	struct latt_error *error = thread_create(record, profiler, &profiler->thread);
	if (error)
		profiler->source->finish(profiler->source);
	return error;
}

struct latt_error *latt_profile(struct latt_process *process, const struct latt_profile_opts *given,
				struct latt_attachment **ret)
{
	static const struct stream_ops ops = { next, stop, close_stream };
	struct latt_profile_opts opts;
	TRY(opts_copy(given, &opts, sizeof(opts)));
	TRY(opts_check_flags(opts.flags, LATT_PROFILE_WALL));
	if (opts.frequency > MAX_FREQUENCY)
		return error_create(LATT_ERROR_INVALID, "%u Hz is too fast; the most is %d",
				    opts.frequency, MAX_FREQUENCY);
	if (opts.route && strcmp(opts.route, "perf") != 0 && strcmp(opts.route, "ptrace") != 0)
		return error_create(LATT_ERROR_INVALID,
				    "'%s' is no way to sample; use perf or ptrace, or add --calls",
				    opts.route);
	struct profiler *profiler = calloc(1, sizeof(*profiler));
	if (!profiler)
		return error_no_memory();
	profiler->stream.ops = &ops;
	struct latt_error *error = start(profiler, process, &opts);
	if (error)
		destroy(profiler);
	else
		*ret = &profiler->stream;
	return error;
}
