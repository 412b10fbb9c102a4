// `load`: a plain library into a process.
#include "cli/command.h"
#include "proto/macros.h"

static void view(FILE *stream, struct json_object *reply, const struct command *command)
{
	print_escaped(stream, json_member_text(reply, "path"));
	fprintf(stream, " %s process %ld",
		json_member_int(reply, "already_loaded") ? "was already in" : "is now in",
		json_member_int(reply, "pid"));
	print_known(stream, ", at ", reply, "bias", "");
	if (json_member_int(reply, "by_memfd"))
		fputs(", as a copy in a memfd", stream);
	int64_t hold_ns = json_member_int(reply, "hold_ns");
	if (hold_ns)
		fprintf(stream, " (held one thread for %.2f ms)", (double)hold_ns / NS_PER_MS);
	fputc('\n', stream);
}

VERB(load) = {
	.name = "load",
	.place = 180,
	.method = "Load",
	.usage = "PID LIB.so",
	.summary = "Load a plain library, and wait for its constructors",
	.examples = "  lateattach load 4242 ./libfix.so\n",
	.options = OPTIONS_PROCESS | OPTION_YES | OPTION_ASSUME_SECCOMP_OK,
	.operand = "path",
	.required_operand = "a library",
	.print_text = view,
};
