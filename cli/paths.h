// A daemon does not share our working directory, so the paths that it gets are absolute.
#pragma once

#include "daemon/service/table.h"

// Sets `*ret` to a copy of the request, to be released. Returns false, with errno set, if a path is
// relative and the working directory has no name.
bool paths_make_absolute(const struct method *method, struct json_object *request,
			 struct json_object **ret);

// Where the reply repeats a path of the request, puts it back as the user wrote it.
void paths_restore(const struct method *method, struct json_object *request,
		   struct json_object *reply);
