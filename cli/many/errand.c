#include "cli/many/errand.h"

#include <stdlib.h>

#include "cli/ask.h"
#include "cli/many/targets.h"
#include "daemon/service/table.h"

// The engine ends its own waits, and knows better why. This is for where the kernel holds it.
#define GRACE_MS 1000
// We cannot see whether a daemon is getting anywhere, and a call may take it several waits.
#define WAITS_FOR_DAEMON 3

static void close_stream(struct errand *errand)
{
	struct json_object *end = errand->stream->close(errand->stream);
	errand->stream = NULL;
	bool is_news = !errand->reply || service_failed(end);
	json_object_put(is_news ? errand->reply : end);
	if (is_news)
		errand->reply = end;
}

static void work(void *item)
{
	struct errand *errand = item;
	if (errand->kind == ERRAND_STOP) {
		errand->stream->stop(errand->stream);
		return;
	}
	if (errand->kind != ERRAND_CLOSE && ask(&errand->command, &errand->reply, &errand->stream))
		errand->reply = reply_failure(LATT_ERROR_SYSTEM, "its tracepoints cannot be set");
	if (errand->stream && errand->kind != ERRAND_BEGIN)
		close_stream(errand);
}

static void destroy(void *item)
{
	struct errand *errand = item;
	if (errand->stream)
		close_stream(errand);
	json_object_put(errand->reply);
	json_object_put(errand->command.request);
	json_object_put(errand->command.own);
	free(errand);
}

struct crew *errand_hire_crew(const struct command *command)
{
	int64_t waits = command_is_for_daemon(command) ? WAITS_FOR_DAEMON : 1;
	struct crew *crew = crew_create((struct crew_plan){
		work, destroy, waits * command_timeout_ms(command) + GRACE_MS });
	if (!crew)
		message_out_of_memory();
	return crew;
}

static void add(struct crew *crew, struct errand given, void *tag)
{
	struct errand *errand = allocate(sizeof(*errand));
	*errand = given;
	if (!crew_add(crew, errand, tag))
		message_out_of_memory();
}

void errand_ask(struct crew *crew, enum errand_kind kind, const struct command *command,
		struct json_object *target, void *tag)
{
	add(crew, (struct errand){ kind, targets_command_for(command, target) }, tag);
}

void errand_end(struct crew *crew, enum errand_kind kind, struct stream *stream, void *tag)
{
	add(crew, (struct errand){ kind, .stream = stream }, tag);
}

struct json_object *errand_finish(const struct crew_result *result, struct stream **stream_ret)
{
	struct errand *errand = result->item;
	if (stream_ret)
		*stream_ret = errand ? errand->stream : NULL;
	if (!errand)
		return reply_failure(
			LATT_ERROR_TIMEOUT,
			"it hangs, so we have left it; see whether a file system hangs "
			"under it, or raise --timeout");
	struct json_object *reply = json_object_get(errand->reply);
	errand->stream = NULL;
	destroy(errand);
	return reply;
}
