// Passes on every event, each followed by a record "on" that names the thread of the callback.
//
//   gate=FIFO   a callback for a new key waits there for one byte
#include <errno.h>
#include <fcntl.h>
#include <lateattach/tool.h>
#include <sys/syscall.h>
#include <unistd.h>

static void emit_thread(struct latt_tool *tool, const char *name, const struct latt_event *event)
{
	const struct latt_field fields[] = {
		{ "tid", LATT_FIELD_INT, { .integer = syscall(SYS_gettid) } },
		{ "lost",
		  LATT_FIELD_INT,
		  { .integer = event && event->kind == LATT_EVENT_LOST ? event->lost.count : 0 } },
	};
	latt_emit(tool, name, fields, 2);
}

static void on_event(struct latt_tool *tool, const struct latt_event *event, void *gate)
{
	latt_forward(tool, event);
	if (gate && event->kind == LATT_EVENT_KEY_CREATE) {
		char byte;
		int fd = open(gate, O_RDWR | O_CLOEXEC);
		while (read(fd, &byte, 1) < 0 && errno == EINTR)
			continue;
		close(fd);
	}
	emit_thread(tool, event->kind == LATT_EVENT_REPLAY_END ? "replay_end" : "on", event);
	errno = EDOM; // The program must not see this.
}

int latt_tool_init(struct latt_tool *tool)
{
	void *gate = (void *)latt_option(tool, "gate");
	int result = 0;
	for (int kind = 1; kind <= LATT_EVENT_LOST && !result; kind++)
		result = latt_subscribe(tool, kind, on_event, gate);
	emit_thread(tool, "init", NULL);
	return result;
}

void latt_tool_fini(struct latt_tool *tool)
{
	emit_thread(tool, "fini", NULL);
}
