// The replies that take one line.
#include "cli/views.h"
#include "proto/macros.h"

void view_load(FILE *stream, struct json_object *reply, const struct command *command)
{
	print_escaped(stream, json_member_text(reply, "path"));
	fprintf(stream, " %s process %ld, at %s",
		json_member_int(reply, "already_loaded") ? "was already in" : "is now in",
		json_member_int(reply, "pid"), json_member_text(reply, "bias"));
	if (json_member_int(reply, "by_memfd"))
		fputs(", as a copy in a memfd", stream);
	int64_t hold_ns = json_member_int(reply, "hold_ns");
	if (hold_ns)
		fprintf(stream, " (held one thread for %.2f ms)", (double)hold_ns / NS_PER_MS);
	fputc('\n', stream);
}

void view_kept(FILE *stream, struct json_object *reply, const struct command *command)
{
	int64_t pid = json_member_int(reply, "pid");
	fprintf(stream, "kept in process %ld:", pid);
	FOR_EACH_JSON (tool, json_member(reply, "tools")) {
		fputc(' ', stream);
		print_escaped(stream, json_object_get_string(tool));
	}
	fprintf(stream, "\n`lateattach attach %ld` reads on; `lateattach detach %ld` ends it\n",
		pid, pid);
}

void view_detach(FILE *stream, struct json_object *reply, const struct command *command)
{
	int64_t count = json_member_int(reply, "detached");
	fprintf(stream, "detached %ld %s from process %ld\n", COUNTED(count, "tool", "tools"),
		json_member_int(reply, "pid"));
}
