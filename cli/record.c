#include "cli/record.h"

#include <poll.h>
#include <string.h>

#include "cli/follow.h"
#include "cli/launch.h"
#include "cli/present.h"
#include "cli/progress.h"
#include "cli/snapshots.h"
#include "cli/targets.h"
#include "daemon/service/service.h"
#include "libattach/base/scope.h"
#include "profile/formats.h"
#include "profile/merge.h"

#define PROGRESS_EVERY_MS 250

struct recorder {
	const struct command *command;
	struct profile *profile;
	size_t count; // Of the streams that are open.
	struct stream **streams;
	struct pollfd *fds; // The signals, and then those.
	size_t begun, failed;
	int64_t start_ms, shown_ms;
	bool is_stopping;
};

static void report(struct recorder *recorder, struct json_object *failure)
{
	progress_clear();
	message_failure(failure);
	recorder->failed++;
}

// Returns the status that the command has if no other target works either.
static enum exit_status begin(struct recorder *recorder, pid_t pid, bool was_found)
{
	struct command one = targets_command_for(recorder->command, pid);
	if ((one.given & OPTION_TREE || one.launch) && !(one.given & OPTION_SNAPSHOT))
		json_add(one.request, "follow", json_object_new_boolean(true));
	struct stream *stream = NULL;
	AUTO_JSON struct json_object *reply = call_anywhere(&one, &stream);
	json_object_put(one.request);
	if (stream) {
		recorder->streams[recorder->count++] = stream;
		recorder->begun++;
		return EXIT_DONE;
	}
	// One that we found by ourselves may have ended since, which is no news.
	if (was_found && strcmp(json_member_text(reply, "error") ?: "", "NoProcess") == 0)
		return EXIT_FAILED;
	recorder->failed++;
	return message_failure(reply);
}

static void take(struct recorder *recorder, struct json_object *event)
{
	const char *packed = json_member_text(event, "pprof");
	if (!packed)
		return;
	struct profile_complaint complaint = { "its values are of another type" };
	AUTO_PROFILE struct profile *piece = profile_unpack(packed, &complaint);
	int64_t snapshot = json_member_int(event, "snapshot");
	if (piece && snapshot) {
		bool is_named = json_member_int(event, "pid") ==
				json_member_int(recorder->command->request, "pid");
		progress_clear();
		recorder->failed += snapshots_present(piece, snapshot,
						      is_named ? 0 : json_member_int(event, "pid"),
						      recorder->command) != EXIT_DONE;
		return;
	}
	if (piece && profile_merge(recorder->profile, piece))
		return;
	progress_clear();
	message("a piece of the profile of process %ld is left out: %s",
		json_member_int(event, "pid"), complaint.text);
	recorder->failed++;
}

static void end(struct recorder *recorder, size_t index)
{
	struct stream *stream = recorder->streams[index];
	recorder->streams[index] = recorder->streams[--recorder->count];
	AUTO_JSON struct json_object *reply = stream->close(stream);
	if (service_failed(reply)) {
		report(recorder, reply);
	} else if (recorder->begun == 1 && !recorder->command->launch &&
		   strcmp(json_member_text(reply, "ended_by"), "exit") == 0) {
		progress_clear();
		message("process %ld exited", json_member_int(reply, "pid"));
	} else if (!(recorder->command->given & OPTION_TREE) && !recorder->command->launch &&
		   strcmp(json_member_text(reply, "ended_by"), "exec") == 0) {
		progress_clear();
		message("process %ld ran another program; --tree goes on through that",
			json_member_int(reply, "pid"));
	}
}

static void read_streams(struct recorder *recorder)
{
	for (size_t i = recorder->count; i--;) {
		struct stream *stream = recorder->streams[i];
		for (struct json_object *event; (event = stream->next(stream));) {
			take(recorder, event);
			json_object_put(event);
		}
		if (stream->has_ended(stream))
			end(recorder, i);
	}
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

static void wait_and_act(struct recorder *recorder)
{
	int64_t duration_ms = recorder->command->duration_ms;
	int64_t left_ms = recorder->start_ms + duration_ms - stream_now_ms();
	bool is_timed = duration_ms && !recorder->is_stopping;
	for (size_t i = 0; i < recorder->count; i++)
		recorder->fds[i + 1] = (struct pollfd){ recorder->streams[i]->fd, POLLIN };
	poll(recorder->fds, recorder->count + 1,
	     is_timed ? (int)LESSER(GREATER(left_ms, 0), PROGRESS_EVERY_MS) : PROGRESS_EVERY_MS);
	int64_t now_ms = stream_now_ms();
	if (!recorder->is_stopping && (recorder->fds[0].revents ||
				       (is_timed && now_ms >= recorder->start_ms + duration_ms))) {
		recorder->is_stopping = true;
		recorder->fds[0].events = 0;
		FOR_EACH (stream, recorder->streams, recorder->count)
			(*stream)->stop(*stream);
	}
	show_progress(recorder, now_ms);
}

static enum exit_status record(struct recorder *recorder, const struct targets *targets,
			       const struct output *output)
{
	const struct command *command = recorder->command;
	// Before any thread is started, and so that a Ctrl-C meanwhile is not lost.
	AUTO_CLOSE int signals = command->launch ? -1 : follow_open_interrupts();
	enum exit_status status = EXIT_DONE;
	FOR_EACH (pid, targets->pids, status == EXIT_USAGE ? 0 : targets->count)
		status = begin(recorder, *pid, *pid != json_member_int(command->request, "pid"));
	if (!recorder->begun)
		return recorder->failed ? status : FAIL(EXIT_FAILED, "those processes have ended");
	status = command->launch ? launch_release(output) : EXIT_DONE;
	if (command->launch)
		signals = launch_open_interrupts();
	recorder->fds[0] = (struct pollfd){ signals, POLLIN };
	recorder->start_ms = recorder->shown_ms = stream_now_ms();
	for (read_streams(recorder); recorder->count && !status; read_streams(recorder))
		wait_and_act(recorder);
	while (recorder->count)
		end(recorder, 0);
	progress_clear();
	return status;
}

enum exit_status record_run(const struct command *command, struct output *output)
{
	struct targets targets;
	enum exit_status status = targets_select(command, &targets);
	AUTO_PROFILE struct profile *profile = profile_create();
	AUTO_FREE struct stream **streams = calloc(targets.count + 1, sizeof(struct stream *));
	AUTO_FREE struct pollfd *fds = calloc(targets.count + 1, sizeof(*fds));
	if (!profile || !streams || !fds)
		message_out_of_memory();
	struct recorder recorder = { command, profile, 0, streams, fds };
	status = status ?: record(&recorder, &targets, output);
	free(targets.pids);
	if (status || !profile->type_count)
		return status ?: EXIT_FAILED;
	// A mistake in --value must not cost the recording.
	enum exit_status chosen = present_choose_value(profile, command);
	status = present_profile(profile, NULL, command, output) ?: chosen;
	if (status || !recorder.failed)
		return status;
	return targets.count > 1 ? EXIT_SOME_FAILED : EXIT_FAILED;
}
