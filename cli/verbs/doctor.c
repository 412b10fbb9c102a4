// `doctor`, on the caller's side: it supplies a process if none is named, and checks the way to the
// daemon.
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cli/call.h"
#include "cli/views/views.h"
#include "daemon/service/reply.h"
#include "libattach/base/scope.h"

// Yama is judged by its setting, and must not keep a daemon from the other checks.
static _Noreturn void idle_until_closed(int line)
{
	char byte = 0;
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	_exit(write(line, &byte, 1) != 1 || read(line, &byte, 1) != 0);
}

// A process of the caller's, as plain as can be, stands for all of them.
static struct json_object *ask_about_child(const struct command *command)
{
	int line[2];
	pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) < 0 ? -1 : fork();
	if (child < 0)
		return reply_failure(LATT_ERROR_SYSTEM,
				     "cannot start a process to try things on: %s; name one",
				     strerror(errno));
	close(line[child ? 1 : 0]);
	if (!child)
		idle_until_closed(line[1]);
	json_add(command->request, "pid", json_int(child));
	json_add(command->request, "typical", json_object_new_boolean(true));
	char byte;
	struct stream *none;
	struct json_object *reply =
		read(line[0], &byte, 1) == 1
			? call_anywhere(command, &none)
			: reply_failure(
				  LATT_ERROR_SYSTEM,
				  "the process that we started to try things on died; name one");
	close(line[0]);
	waitpid(child, NULL, 0);
	return reply;
}

static void check_daemon(const struct command *command, struct json_object *reply)
{
	AUTO_FREE char *path = NULL;
	AUTO_JSON struct json_object *greeting = remote_greet(command, &path);
	AUTO_FREE char *detail =
		text_format(command_is_for_daemon(command) ? "the one at %s made these checks"
							   : "one answers at %s; --daemon uses it",
			    path);
	struct latt_check check = { "daemon", "ok", detail };
	if (service_failed(greeting)) {
		check = (struct latt_check){ "daemon", "limited",
					     json_member_text(greeting, "message") };
		if (access(path, F_OK) < 0 && access("/run/systemd/system", F_OK) == 0)
			check.command = "sudo systemctl enable --now lateattachd.socket";
	}
	reply_add_check(reply, &check);
}

static struct json_object *ask(const struct command *command)
{
	struct stream *none;
	struct json_object *reply = json_member(command->request, "pid")
					    ? call_anywhere(command, &none)
					    : ask_about_child(command);
	if (json_count(json_member(reply, "checks")))
		check_daemon(command, reply);
	return reply;
}

static void view(FILE *stream, struct json_object *reply, const struct command *command)
{
	if (json_member(reply, "pid"))
		fprintf(stream, "checks, for process %ld:\n", json_member_int(reply, "pid"));
	else
		fputs("checks, for a process of your own:\n", stream);
	view_diagnosis(stream, reply);
}

VERB(doctor) = {
	.name = "doctor",
	.place = 190,
	.method = "Doctor",
	.usage = "[PID]",
	.summary = "Say what works here or on that process, and how to fix the rest",
	.examples = "  lateattach doctor\n"
		    "  lateattach doctor 4242\n"
		    "  lateattach doctor 4242 --daemon\n",
	.options = OPTIONS_PROCESS,
	.pid_is_optional = true,
	.ask = ask,
	.print_text = view,
};
