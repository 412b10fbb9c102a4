#include "cli/nodes/hostlist.h"

#include "proto/hosts.h"

struct collection {
	struct json_object *names;
	size_t limit;
};

static bool collect(void *context, const char *name)
{
	const struct collection *collection = context;
	return json_count(collection->names) < collection->limit &&
	       json_object_array_add(collection->names, json_object_new_string(name)) == 0;
}

struct json_object *hostlist_expand(const char *text, size_t limit)
{
	AUTO_JSON struct json_object *names = json_object_new_array();
	return hosts_each(text, collect, &(struct collection){ names, limit })
		       ? json_object_get(names)
		       : NULL;
}
