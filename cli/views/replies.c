// The replies that take one line.
#include "cli/views/views.h"
#include "proto/macros.h"

void view_load(FILE *stream, struct json_object *reply, const struct command *command)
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

void view_persisted(FILE *stream, struct json_object *reply, const struct command *command)
{
	int64_t id = json_member_int(reply, "id");
	fprintf(stream,
		"stream %ld follows process %ld\n"
		"`lateattach subscribe %ld` reads it; `lateattach end %ld` ends it\n",
		id, json_member_int(reply, "pid"), id, id);
}

void view_ended(FILE *stream, struct json_object *reply, const struct command *command)
{
	fprintf(stream, "ended stream %ld of process %ld\n", json_member_int(reply, "id"),
		json_member_int(reply, "pid"));
}

void view_kept(FILE *stream, struct json_object *reply, const struct command *command)
{
	if (command->given & OPTION_PERSIST) {
		view_persisted(stream, reply, command);
		return;
	}
	int64_t pid = json_member_int(reply, "pid");
	fprintf(stream, "kept in process %ld:", pid);
	FOR_EACH_JSON (tool, json_member(reply, "tools")) {
		fputc(' ', stream);
		print_escaped(stream, json_object_get_string(tool));
	}
	fprintf(stream, "\n`lateattach attach %ld` reads on; `lateattach detach %ld` ends it\n",
		pid, pid);
}

void view_heap_kept(FILE *stream, struct json_object *reply, const struct command *command)
{
	int64_t pid = json_member_int(reply, "pid");
	fprintf(stream,
		"recording in process %ld; see it with `lateattach heap %ld --snapshot`, and end "
		"it with `lateattach detach %ld heap`\n",
		pid, pid, pid);
}

void view_detach(FILE *stream, struct json_object *reply, const struct command *command)
{
	int64_t count = json_member_int(reply, "detached");
	fprintf(stream, "detached %ld %s from process %ld\n", COUNTED(count, "tool", "tools"),
		json_member_int(reply, "pid"));
}
