#include "libattach/visit/line.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/process/rights.h"
#include "libattach/process/scheduling.h"
#include "libattach/process/tasks.h"
#include "libattach/symbols/readable.h"

// The thread may itself wait one timeout for the loader's lock, and must get to say so.
#define ANSWER_MARGIN_NS (500 * NS_PER_MS)
// A debugger stops all threads for many a moment, as when a library loads.
#define HELD_PATIENCE_NS (500 * NS_PER_MS)

#define FIELD(line, name) ((line)->mailbox + offsetof(struct mailbox, name))

static uint64_t new_token(void)
{
	uint64_t token = 0;
	if (getrandom(&token, sizeof(token), GRND_NONBLOCK) != sizeof(token))
		token = hash_word((uint64_t)gettid(), (uint64_t)clock_now_ns());
	return token | 1;
}

void line_init(struct line *line, struct latt_process *process, uint32_t timeout_ms)
{
	*line = (struct line){ .process = process,
			       .doorbell = DOORBELL_UNSET,
			       .visit = new_token(),
			       .timeout_ms = timeout_ms };
}

void line_deinit(struct line *line)
{
	doorbell_deinit(&line->doorbell);
	line->inner_tid = 0;
}

static pid_t serving_tid(const struct line *line)
{
	return (pid_t)read_word_or_0(&line->process->reader, FIELD(line, status.tid));
}

struct latt_error *line_connect(struct line *line, uint64_t mailbox)
{
	line_deinit(line);
	line->mailbox = mailbox;
	pid_t inner_tid = serving_tid(line);
	pid_t tid = inner_tid > 0 ? task_outer_tid(line->process, inner_tid) : 0;
	// The number is the target's word. It must not turn our signal on another process.
	if (!tid || !task_exists(line->process, tid))
		return NULL;
	TRY(doorbell_init(&line->doorbell, line->process, tid));
	line->inner_tid = inner_tid;
	return NULL;
}

void line_ring(const struct line *line)
{
	if (line->inner_tid && serving_tid(line) == line->inner_tid)
		doorbell_ring(&line->doorbell);
}

static bool write_request(const struct line *line, const void *start, size_t size)
{
	struct latt_error *error = process_write(line->process, FIELD(line, request), start, size);
	bool written = !error;
	latt_error_destroy(error);
	return written;
}

uint64_t line_post(struct line *line, const struct line_request *request)
{
	struct mailbox_request letter = { .token = new_token(),
					  .visit = line->visit,
					  .op = request->op,
					  .flags = request->flags,
					  .timeout_ms = line->timeout_ms,
					  .args = { request->argument } };
	if (request->text) {
		size_t size = request->text_size ? request->text_size : strlen(request->text);
		memcpy(letter.text, request->text, LESSER(size, sizeof(letter.text) - 1));
	}
	letter.checksum = mailbox_checksum(&letter);
	if (!write_request(line, &letter, sizeof(letter)))
		return 0;
	line_ring(line);
	return letter.token;
}

static bool take_reply(struct line *line, uint64_t token)
{
	const struct reader *reader = &line->process->reader;
	bool taken = read_word_or_0(reader, FIELD(line, status.answered)) == token &&
		     READ_VALUE(reader, FIELD(line, reply), &line->reply) &&
		     read_word_or_0(reader, FIELD(line, status.answered)) == token;
	line->reply.text[sizeof(line->reply.text) - 1] = '\0';
	return taken;
}

static bool was_taken(const struct line *line, uint64_t token)
{
	return read_word_or_0(&line->process->reader, FIELD(line, status.taken)) == token;
}

static struct latt_error *check_not_held(const struct line *line)
{
	struct task_stat stat;
	pid_t tid = line->doorbell.tid;
	if (task_read_stat(line->process, tid, &stat) && stat.state == 't')
		TRY(rights_check_untraced(line->process, tid));
	return rights_check_runnable(line->process);
}

struct latt_error *line_check_runnable(const struct line *line)
{
	TRY(check_not_held(line));
	return scheduling_check_fed(line->process, line->doorbell.tid);
}

static bool is_held(const struct line *line)
{
	struct latt_error *error = check_not_held(line);
	bool held = error;
	latt_error_destroy(error);
	return held;
}

enum line_outcome line_call(struct line *line, const struct line_request *request)
{
	uint64_t token = line_post(line, request);
	if (!token)
		return LINE_GONE;
	struct backoff backoff = backoff_start(line->timeout_ms * NS_PER_MS + ANSWER_MARGIN_NS);
	do {
		// In this order, since it may answer and then leave.
		bool gone = serving_tid(line) != line->inner_tid;
		if (take_reply(line, token))
			return LINE_ANSWERED;
		if (gone)
			return LINE_GONE;
		if (clock_now_ns() - backoff.start_ns > HELD_PATIENCE_NS &&
		    !was_taken(line, token) && is_held(line))
			break;
	} while (backoff_pause(&backoff));
	// With no checksum the request is void, so what we report as failed does not happen later.
	write_request(line, &(uint64_t){ 0 }, sizeof(uint64_t));
	return was_taken(line, token) ? LINE_UNFINISHED : LINE_UNHEARD;
}

static struct latt_error *explain_reply(const struct mailbox_reply *reply)
{
	static const struct {
		int number;
		enum latt_error_code code;
		const char *remedy;
	} kinds[] = {
		{ ENOEXEC, LATT_ERROR_LIBRARY, "rebuild it for that program" },
		{ ECANCELED, LATT_ERROR_LIBRARY, "check the tool and its options" },
		{ EINVAL, LATT_ERROR_LIBRARY,
		  "check the tool and its options, as in TOOL:key=a+b,key=c" },
		{ EAGAIN, LATT_ERROR_BUSY, "try again" },
		{ EBUSY, LATT_ERROR_BUSY, "try again" },
		{ ETIMEDOUT, LATT_ERROR_TIMEOUT, "try again, or raise --timeout" },
		{ ESRCH, LATT_ERROR_NO_PROCESS, "choose a running process" },
		{ ENOENT, LATT_ERROR_NOT_FOUND, "see what inspect shows" },
		{ ENOSYS, LATT_ERROR_UNSUPPORTED, "use inspect" },
	};
	AUTO_FREE char *text = readable_message(reply->text);
	if (!text)
		return error_no_memory();
	bool has_remedy = strstr(reply->text, "; ");
	FOR_EACH (kind, kinds, ARRAY_SIZE(kinds))
		if (reply->error == kind->number)
			return error_create(kind->code, "%s%s%s", text, has_remedy ? "" : "; ",
					    has_remedy ? "" : kind->remedy);
	return error_create(LATT_ERROR_SYSTEM, "%s (%s); check its limits and its security policy",
			    text, strerror((int)reply->error));
}

struct latt_error *line_explain(const struct line *line, enum line_outcome outcome)
{
	const struct latt_process *process = line->process;
	if (outcome == LINE_ANSWERED)
		return line->reply.error ? explain_reply(&line->reply) : NULL;
	TRY(process_check_image(process));
	if (outcome == LINE_GONE)
		return error_create(LATT_ERROR_BUSY,
				    "our thread in process %d gave up waiting for us; try again",
				    process->pid);
	TRY(line_check_runnable(line));
	return error_create(LATT_ERROR_TIMEOUT,
			    outcome == LINE_UNFINISHED
				    ? "a constructor or a tool's code is still running in process "
				      "%d after %u ms, and goes on; wait for it, or raise --timeout"
				    : "our thread in process %d is still busy with a constructor "
				      "or a tool's code after %u ms; try again, or raise --timeout",
			    process->pid, line->timeout_ms);
}

bool line_wait_for_exit(const struct line *line)
{
	struct backoff backoff = backoff_start(line->timeout_ms * NS_PER_MS);
	struct task_stat stat;
	// Under a debugger it stays a zombie until that collects it.
	while (task_read_stat(line->process, line->doorbell.tid, &stat) && stat.state != 'Z')
		if (!backoff_pause(&backoff))
			return false;
	return true;
}
