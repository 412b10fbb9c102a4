#include "cli/record/record.h"

#include <poll.h>
#include <string.h>

#include "cli/ask.h"
#include "cli/follow.h"
#include "cli/labels/in_profile.h"
#include "cli/launch.h"
#include "cli/many/gather.h"
#include "cli/many/joined.h"
#include "cli/many/targets.h"
#include "cli/progress.h"
#include "cli/record/snapshots.h"
#include "cli/report/present.h"
#include "daemon/service/service.h"
#include "libattach/base/scope.h"
#include "profile/formats.h"
#include "profile/merge.h"

#define PROGRESS_EVERY_MS 250
#define PASS_ON_EVERY_MS 2000

struct recorder {
	const struct command *command;
	struct profile *profile;
	struct json_object *labels;
	struct stream *stream;
	int signals;
	enum exit_status outcome; // If the profile can be written.
	int64_t start_ms, shown_ms;
	bool is_stopping;
};

static enum exit_status begin(struct recorder *recorder, struct json_object *targets)
{
	const struct command *command = recorder->command;
	if ((command->given & OPTION_TREE || command->launch) &&
	    !json_member(command->request, "snapshot"))
		json_add(command->request, "follow", json_object_new_boolean(true));
	if (command->many)
		return joined_begin(command, targets, &recorder->stream);
	AUTO_JSON struct json_object *reply = NULL;
	enum exit_status status = ask(command, &reply, &recorder->stream);
	if (recorder->stream)
		ask_mention_thread_id(command->request, reply);
	return status || recorder->stream ? status : message_failure(reply);
}

static void note_failure(struct recorder *recorder)
{
	recorder->outcome = recorder->command->many ? EXIT_SOME_FAILED : EXIT_FAILED;
}

static void take(struct recorder *recorder, struct json_object *event)
{
	const char *packed = json_member_text(event, "pprof");
	if (profile_labels_take(recorder->labels, event) || !packed)
		return;
	struct profile_complaint complaint = { "its values are of another type" };
	AUTO_PROFILE struct profile *bare = profile_unpack(packed, &complaint);
	AUTO_PROFILE struct profile *piece =
		bare ? profile_labels_put(recorder->labels, event, bare) : NULL;
	int64_t snapshot = json_member_int(event, "snapshot");
	if (piece && snapshot && recorder->command->is_on_node) {
		AUTO_FREE char *labelled = profile_pack(piece);
		if (!labelled)
			message_out_of_memory();
		json_object_object_add(event, "pprof", json_object_new_string(labelled));
		command_tell_front(event);
		return;
	}
	if (piece && snapshot) {
		bool is_named = json_member_int(event, "pid") ==
				json_member_int(recorder->command->request, "pid");
		const char *host = json_member_text(event, "host");
		progress_clear();
		if (snapshots_present(piece, snapshot, host,
				      is_named && !host ? 0 : json_member_int(event, "pid"),
				      recorder->command))
			note_failure(recorder);
		return;
	}
	if (piece && profile_merge(recorder->profile, piece))
		return;
	progress_clear();
	message("a piece of the profile of process %ld is left out: %s",
		json_member_int(event, "pid"), complaint.text);
	note_failure(recorder);
}

static void end(struct recorder *recorder)
{
	const struct command *command = recorder->command;
	AUTO_JSON struct json_object *reply = recorder->stream->close(recorder->stream);
	const char *ending = command->launch ? "" : json_member_text(reply, "ended_by") ?: "";
	progress_clear();
	if (command->many) {
		recorder->outcome = gather_status(reply) ?: recorder->outcome;
	} else if (service_failed(reply)) {
		message_failure(reply);
		note_failure(recorder);
	} else if (strcmp(ending, "exit") == 0) {
		message("process %ld exited", json_member_int(reply, "pid"));
	} else if (strcmp(ending, "exec") == 0) {
		message("process %ld ran another program; --tree goes on through that",
			json_member_int(reply, "pid"));
	} else if (!command->launch && !recorder->is_stopping && stream_was_cut(command, reply)) {
		message("process %ld: " STREAM_CUT, json_member_int(reply, "pid"));
	}
}

// Returns whether more may come.
static bool read_stream(struct recorder *recorder)
{
	struct stream *stream = recorder->stream;
	for (struct json_object *event; (event = stream->next(stream)); json_object_put(event))
		take(recorder, event);
	return !stream->has_ended(stream);
}

static void show_progress(struct recorder *recorder, int64_t now_ms)
{
	const struct profile *profile = recorder->profile;
	if (now_ms - recorder->shown_ms < PROGRESS_EVERY_MS)
		return;
	recorder->shown_ms = now_ms;
	progress_show("recording for %ld s: %ld %s in %u stacks, %ld lost%s",
		      (now_ms - recorder->start_ms) / 1000, profile->magnitudes[0],
		      profile_text(profile, profile->types[0].name), profile->stacks.count,
		      profile->lost,
		      recorder->is_stopping	  ? "; finishing"
		      : recorder->command->launch ? ""
						  : "; Ctrl-C ends it");
}

// A node sends what it has merged so far, so little is lost if it dies.
static void pass_on(struct recorder *recorder)
{
	if (!recorder->profile->type_count)
		return;
	AUTO_FREE char *packed = profile_pack(recorder->profile);
	profile_destroy(recorder->profile);
	recorder->profile = profile_create();
	if (!packed || !recorder->profile)
		message_out_of_memory();
	AUTO_JSON struct json_object *event = json_from_event(&(struct latt_event){
		LATT_EVENT_PROFILE, .time_ns = LATT_UNKNOWN, .profile.pprof = packed });
	command_tell_front(event);
	recorder->shown_ms = stream_now_ms();
}

static void wait_and_act(struct recorder *recorder)
{
	int64_t duration_ms = recorder->command->duration_ms;
	int64_t left_ms = recorder->start_ms + duration_ms - stream_now_ms();
	bool is_timed = duration_ms && !recorder->is_stopping;
	struct pollfd fds[] = { { recorder->is_stopping ? -1 : recorder->signals, POLLIN },
				{ recorder->stream->fd, POLLIN } };
	poll(fds, ARRAY_SIZE(fds),
	     is_timed ? (int)LESSER(GREATER(left_ms, 0), PROGRESS_EVERY_MS) : PROGRESS_EVERY_MS);
	int64_t now_ms = stream_now_ms();
	bool is_over = is_timed && now_ms >= recorder->start_ms + duration_ms;
	// The tables of snapshots are all that comes of them, unless they go to files.
	bool is_unread = ferror(stdout) && !recorder->command->output_path;
	if (!recorder->is_stopping && (fds[0].revents || is_over || is_unread)) {
		recorder->is_stopping = true;
		recorder->stream->stop(recorder->stream);
	}
	if (!recorder->command->is_on_node)
		show_progress(recorder, now_ms);
	else if (now_ms - recorder->shown_ms >= PASS_ON_EVERY_MS)
		pass_on(recorder);
}

static enum exit_status record(struct recorder *recorder, const struct output *output)
{
	const struct command *command = recorder->command;
	AUTO_JSON struct json_object *targets = NULL;
	enum exit_status status =
		command->many && !recorder->stream ? targets_select(command, &targets) : EXIT_DONE;
	if (status)
		return status;
	// Before any thread is started, and so that a Ctrl-C meanwhile is not lost.
	AUTO_CLOSE int signals = command->launch ? -1 : follow_open_interrupts();
	status = recorder->stream ? EXIT_DONE : begin(recorder, targets);
	if (!recorder->stream)
		return status;
	status = command->launch ? launch_release(output) : EXIT_DONE;
	if (command->launch)
		signals = launch_open_interrupts();
	recorder->signals = signals;
	recorder->start_ms = recorder->shown_ms = stream_now_ms();
	while (read_stream(recorder) && !status)
		wait_and_act(recorder);
	end(recorder);
	return status;
}

// By their time, calls that were never timed would not show at all.
static void choose_calls_if_untimed(struct profile *profile, const struct command *command)
{
	size_t calls = profile_find_type(profile, "calls");
	if (!command->json && calls < profile->type_count && profile->magnitudes[calls] &&
	    !profile->magnitudes[profile->shown])
		profile_choose_type(profile, calls);
}

enum exit_status record_stream(const struct command *command, struct stream *stream,
			       struct output *output)
{
	AUTO_JSON struct json_object *labels = json_object_new_object();
	struct recorder recorder = { command, profile_create(), labels, stream };
	if (!recorder.profile)
		message_out_of_memory();
	enum exit_status status = record(&recorder, output);
	if (recorder.profile->type_count)
		profile_labels_finish(labels, recorder.profile);
	if (command->is_on_node)
		pass_on(&recorder);
	AUTO_PROFILE struct profile *profile = recorder.profile;
	if (command->is_on_node)
		return status ?: recorder.outcome;
	if (status || !profile->type_count)
		return status ?: EXIT_FAILED;
	choose_calls_if_untimed(profile, command);
	// A mistake in --value must not cost the recording.
	enum exit_status chosen = present_choose_value(profile, command);
	return present_profile(profile, NULL, command, output) ?: chosen ?: recorder.outcome;
}

enum exit_status record_run(const struct command *command, struct output *output)
{
	return record_stream(command, NULL, output);
}
