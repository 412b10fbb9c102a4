#include "cli/labels/record.h"

#include <string.h>

#include "cli/trace/fields.h"
#include "proto/macros.h"

struct json_object *labels_of_event(const struct latt_event *event)
{
	if (event->kind != LATT_EVENT_RECORD || strcmp(event->tool ?: "", LABELS_SENDER) != 0 ||
	    strcmp(event->record.name ?: "", LABELS_RECORD) != 0)
		return NULL;
	struct json_object *labels = json_object_new_object();
	// A reader of JSON takes a text such as "0x1f" for an address.
	FOR_EACH (field, event->record.fields, event->record.field_count)
		if (field->type != LATT_FIELD_INT && !fields_is_null(field))
			json_object_object_add(labels, field->name,
					       field->type == LATT_FIELD_STRING
						       ? json_text(field->string)
						       : json_address(field->address));
	return labels;
}

struct json_object *labels_of_json(struct json_object *event)
{
	struct read_event read;
	return json_member(event, "fields") && fields_from_json(event, &read)
		       ? labels_of_event(&read.event)
		       : NULL;
}
