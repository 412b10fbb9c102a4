// The reply to --persist.
#include "cli/views/views.h"

void view_persisted(FILE *stream, struct json_object *reply, const struct command *command)
{
	int64_t id = json_member_int(reply, "id");
	fprintf(stream,
		"stream %ld follows process %ld\n"
		"%s%s`lateattach subscribe %ld` reads it; `lateattach end %ld` ends it\n",
		id, json_member_int(reply, "pid"), command->is_front ? "on that node, " : "",
		// Another daemon may have a stream of that id too.
		command->socket_path ? "with the same --socket, " : "", id, id);
}
