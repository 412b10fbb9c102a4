#include "cli/paths.h"

#include <limits.h>
#include <string.h>

#include "cli/text.h"
#include "libattach/base/scope.h"

bool paths_make_absolute(const struct method *method, struct json_object *request,
			 struct json_object **ret)
{
	*ret = NULL;
	if (json_object_deep_copy(request, ret, NULL) < 0)
		message_out_of_memory();
	for (struct json_object *value; (value = method_find_relative_path(method, *ret));) {
		char directory[PATH_MAX];
		if (!getcwd(directory, sizeof(directory)))
			return false;
		const char *text = json_object_get_string(value);
		text += strncmp(text, "./", 2) == 0 ? 2 : 0;
		AUTO_FREE char *path = text_format("%s/%s", directory[1] ? directory : "", text);
		if (!json_object_set_string(value, path))
			message_out_of_memory();
	}
	return true;
}

void paths_restore(const struct method *method, struct json_object *request,
		   struct json_object *reply)
{
	for (const struct parameter *each = method->parameters; each->name; each++) {
		struct json_object *value = json_member(request, each->name);
		if (each->holds && value && json_member(reply, each->name))
			json_object_object_add(reply, each->name, json_object_get(value));
	}
}
