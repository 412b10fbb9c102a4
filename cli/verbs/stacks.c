// `stacks`: threads with equal stacks together, and deadlocks last, where the eye lands.
#include <stdlib.h>
#include <string.h>

#include "cli/views/views.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define MAX_LINES_IN_GROUP 8
#define MAX_TIDS_IN_LINE 4

static const struct phrase {
	const char *kind, *text;
	bool has_owner;
} phrases[] = {
	{ "mutex", "waits for the mutex", true },
	{ "stream", "waits for the lock of a stdio stream", true },
	{ "rwlock", "waits for the read-write lock" },
	{ "join", "waits for the end of" },
	{ "condition", "waits on the condition variable" },
	{ "semaphore", "waits on the semaphore" },
	{ "barrier", "waits at the barrier" },
	{ "futex", "waits on the futex" },
	{ "read", "waits to read" },
	{ "write", "waits to write" },
	{ "accept", "waits for a connection to" },
	{ "connect", "waits to connect" },
	{ "file_lock", "waits to lock" },
	{ "poll", "waits for events" },
	{ "sleep", "sleeps" },
	{ "child", "waits for a child" },
	{ "signal", "waits for a signal" },
};

static void print_wait(FILE *stream, struct json_object *wait)
{
	const char *kind = json_member_text(wait, "kind"), *call = json_member_text(wait, "call");
	const struct phrase *phrase = NULL;
	FOR_EACH (each, phrases, kind ? ARRAY_SIZE(phrases) : 0)
		if (strcmp(each->kind, kind) == 0)
			phrase = each;
	fputs(phrase ? phrase->text : "waits in ", stream);
	if (!phrase)
		print_escaped(stream, call ? call : "a system call");
	if (phrase && strcmp(kind, "join") == 0) {
		print_known(stream, " thread ", wait, "owner", "");
		return;
	}
	print_known(stream, " ", wait, "symbol", "");
	print_known(stream, " at ", wait, "address", "");
	print_known(stream, ", held by thread ", wait, "owner", "");
	if (phrase && phrase->has_owner && !json_member(wait, "owner"))
		fputs(", held by no live thread of this process", stream);
	bool is_object = phrase && strcmp(kind, "poll") != 0;
	print_known(stream, is_object ? " fd " : " on fd ", wait, "fd", "");
	print_known(stream, " (", wait, "file", ")");
}

static void print_frame(FILE *stream, struct json_object *frame, size_t number)
{
	AUTO_FREE char *pc = escaped_copy(json_member_text(frame, "pc"));
	const char *function = json_member_text(frame, "function");
	const char *library = json_member_text(frame, "library");
	bool inlined = json_member_int(frame, "inlined");
	fprintf(stream, "  #%-3zu%14s ", number, inlined ? "inlined" : pc);
	if (json_member_int(frame, "signal")) {
		fputs("<signal handler called>\n", stream);
		return;
	}
	print_escaped(stream, function ? function : "??");
	print_known(stream, " at ", frame, "file", "");
	print_known(stream, ":", frame, "line", "");
	if (library && !inlined) {
		const char *slash = strrchr(library, '/');
		fputs(" (", stream);
		print_escaped(stream, slash ? slash + 1 : library);
		if (!json_member(frame, "line"))
			print_known(stream, "+", frame, "offset", "");
		fputc(')', stream);
	}
	fputc('\n', stream);
}

static bool do_the_same(struct json_object *a, struct json_object *b)
{
	static const char *const keys[] = { "state", "wait", "incomplete" };
	FOR_EACH (key, keys, ARRAY_SIZE(keys))
		if (!json_object_equal(json_member(a, *key), json_member(b, *key)))
			return false;
	return true;
}

// One line for threads that do the same.
static void print_heading(FILE *stream, struct json_object *const *threads, size_t count)
{
	bool one_name = true;
	FOR_EACH (thread, threads, count)
		one_name &= json_object_equal(json_member(*thread, "name"),
					      json_member(*threads, "name"));
	fprintf(stream, count == 1 ? "thread" : "%zu threads:", count);
	FOR_EACH (thread, threads, LESSER(count, MAX_TIDS_IN_LINE))
		print_known(stream, " ", *thread, "tid", "");
	if (count > MAX_TIDS_IN_LINE)
		fputs(" ...", stream);
	print_known(stream, " (", *threads, "name", one_name ? ")" : " and others)");
	struct json_object *wait = json_member(*threads, "wait");
	const char *state = json_member_text(*threads, "state");
	if (!wait || !state || strcmp(state, "sleeping") != 0)
		print_known(stream, " is ", *threads, "state", wait ? "," : "");
	if (wait) {
		fputs(count == 1 ? " " : ", each ", stream);
		print_wait(stream, wait);
	}
	fputc('\n', stream);
}

static void print_reason(FILE *stream, struct json_object *thread)
{
	FOR_EACH_JSON (gap, json_member(thread, "incomplete"))
		print_known(stream, "  frames may be missing: ", gap, "reason", "\n");
}

static void print_group(FILE *stream, struct json_object *const *threads, size_t count, bool all)
{
	fputc('\n', stream);
	size_t at = 0;
	for (size_t lines = 0; at < count && (all || lines < MAX_LINES_IN_GROUP); lines++) {
		size_t run = 1;
		while (!all && at + run < count && do_the_same(threads[at], threads[at + run]))
			run++;
		print_heading(stream, threads + at, run);
		at += run;
	}
	if (at < count)
		fprintf(stream, "and %zu more (--all lists each)\n", count - at);
	size_t number = 0;
	FOR_EACH_JSON (frame, json_member(*threads, "frames"))
		print_frame(stream, frame, number++);
	for (size_t i = 0; i < count; i++)
		if (!i || !json_object_equal(json_member(threads[i], "incomplete"),
					     json_member(threads[i - 1], "incomplete")))
			print_reason(stream, threads[i]);
}

static int compare_threads(const void *a, const void *b)
{
	struct json_object *left = *(struct json_object *const *)a,
			   *right = *(struct json_object *const *)b;
	return COMPARE(json_member_int(left, "group"), json_member_int(right, "group"))
		       ?: COMPARE(json_member_int(left, "tid"), json_member_int(right, "tid"));
}

static void print_groups(FILE *stream, struct json_object *reply, bool all)
{
	struct json_object *threads = json_member(reply, "threads");
	size_t count = 0;
	AUTO_FREE struct json_object **sorted =
		allocate((json_count(threads) + 1) * sizeof(struct json_object *));
	FOR_EACH_JSON (thread, threads)
		sorted[count++] = thread;
	qsort(sorted, count, sizeof(struct json_object *), compare_threads);
	fprintf(stream, "process %ld: %ld %s", json_member_int(reply, "pid"),
		COUNTED(count, "thread", "threads"));
	if (count > 1)
		fprintf(stream, ", %ld %s",
			COUNTED((uint64_t)json_member_int(sorted[count - 1], "group") + 1, "stack",
				"different stacks"));
	int64_t hold_ns = json_member_int(reply, "hold_ns");
	if (hold_ns)
		fprintf(stream, "; none was held longer than %.2f ms\n",
			(double)hold_ns / NS_PER_MS);
	else
		fputs("; none was stopped\n", stream);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && json_member_int(sorted[end], "group") ==
					      json_member_int(sorted[start], "group"))
			end++;
		print_group(stream, sorted + start, end - start, all);
	}
}

static void print_deadlock(FILE *stream, struct json_object *tids, struct json_object *threads)
{
	fprintf(stream, "\ndeadlock of %ld %s:\n", COUNTED(json_count(tids), "thread", "threads"));
	FOR_EACH_JSON (tid, tids) {
		FOR_EACH_JSON (thread, threads) {
			if (!json_object_equal(tid, json_member(thread, "tid")))
				continue;
			fputs("  ", stream);
			print_heading(stream, &thread, 1);
		}
	}
}

static void view(FILE *stream, struct json_object *reply, const struct command *command)
{
	print_groups(stream, reply, command->given & OPTION_ALL);
	view_gaps(stream, reply);
	FOR_EACH_JSON (queue, json_member(reply, "stuck_queues")) {
		print_known(stream, "\nthe GPU queue ", queue, "handle", " is stuck");
		print_known(stream, " at the kernel ", json_member(queue, "oldest_kernel"), "name",
			    "");
		fputc('\n', stream);
	}
	FOR_EACH_JSON (deadlock, json_member(reply, "deadlocks"))
		print_deadlock(stream, json_member(deadlock, "tids"),
			       json_member(reply, "threads"));
}

static const struct option_spec options[] = {
	{ "thread", "TID", "just that thread", option_set_number,
	  .what = "a thread's id; give a number, as inspect shows it" },
	{ "consistent", NULL, "all threads as they were at one instant", option_set },
	{ "no-stop", NULL, "stop no thread, even if frames are then missing", option_set,
	  "no_stop" },
	{ 0 },
};

VERB(stacks) = {
	.name = "stacks",
	.place = 30,
	.method = "Stacks",
	.usage = "PID",
	.summary = "Show each thread's stack, what it waits for, and deadlocks",
	.examples = "  lateattach stacks 4242\n"
		    "  lateattach stacks 4242 --thread 4250\n"
		    "  lateattach stacks 4242 --no-stop --json | jq '.deadlocks'\n",
	.options = OPTIONS_PROCESS | OPTION_ALL,
	.own_options = options,
	.print_text = view,
	.print_many = view_merged,
};
