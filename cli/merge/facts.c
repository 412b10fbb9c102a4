#include "cli/merge/facts.h"

#include <stdarg.h>
#include <string.h>

#include "cli/message.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

void facts_deinit(struct facts *facts)
{
	struct fact *each = facts->records.each;
	FOR_EACH (fact, each, facts->records.count) {
		free(fact->part);
		free(fact->name);
		free(fact->value);
		ranges_deinit(&fact->members);
	}
	records_deinit(&facts->records);
}

struct ranges *facts_members(struct facts *facts, const char *part, const char *name,
			     const char *value)
{
	const char *const key[] = { part, name, value };
	uint32_t index =
		records_find_texts(&facts->records, sizeof(struct fact), key, ARRAY_SIZE(key));
	struct fact *fact = (struct fact *)facts->records.each + index;
	if (!fact->part)
		*fact = (struct fact){ text_copy(part), text_copy(name), text_copy(value) };
	return &fact->members;
}

void facts_note(struct facts *facts, uint32_t member, const char *part, const char *name,
		const char *value_format, ...)
{
	va_list arguments;
	va_start(arguments, value_format);
	char *value = text_vformat(value_format, arguments);
	va_end(arguments);
	if (name)
		ranges_add(facts_members(facts, part, name, value), member, member);
	free(value);
}

int facts_compare_subjects(const struct fact *a, const struct fact *b)
{
	return text_compare(a->part, b->part) ?: text_compare(a->name, b->name);
}

static int compare_facts(const void *a, const void *b)
{
	struct fact *left = *(struct fact *const *)a, *right = *(struct fact *const *)b;
	return facts_compare_subjects(left, right) ?:
	       set_compare(&left->members, &right->members) ?:
							      text_compare(left->value, right->value);
}

struct fact **facts_in_order(struct facts *facts)
{
	return records_sorted(&facts->records, sizeof(struct fact), compare_facts);
}

static void write_value(struct json_object *values, const char *value, const char *key,
			struct ranges *members)
{
	struct json_object *object = json_append_object(values);
	json_add(object, "value", json_text(value));
	set_write(object, key, members);
}

// Writes the facts that are about the same as the first, and returns the next one.
static struct fact **write_subject(struct json_object *object, struct fact **first, const char *key,
				   struct ranges *all)
{
	struct json_object *values = json_object_new_array();
	AUTO_RANGES struct ranges having = { 0 };
	struct fact **fact = first;
	for (; *fact && facts_compare_subjects(*fact, *first) == 0; fact++) {
		write_value(values, (*fact)->value, key, &(*fact)->members);
		ranges_add_all(&having, &(*fact)->members);
	}
	AUTO_RANGES struct ranges lacking = ranges_without(all, &having);
	if (lacking.count || lacking.failed)
		write_value(values, NULL, key, &lacking);
	json_add(object, "part", json_text((*first)->part));
	json_add(object, "name", json_text((*first)->name));
	json_add(object, "differs",
		 json_object_new_boolean(ranges_size(&(*first)->members) < ranges_size(all)));
	json_add(object, "values", values);
	return fact;
}

struct json_object *facts_write(struct facts *facts, const char *key, struct ranges *all)
{
	struct json_object *list = json_object_new_array();
	AUTO_FREE struct fact **sorted = facts_in_order(facts);
	for (struct fact **fact = sorted; *fact;)
		fact = write_subject(json_append_object(list), fact, key, all);
	return list;
}

bool facts_are_valid(struct json_object *list, const char *key)
{
	FOR_EACH_JSON (fact, list) {
		if (!json_is_text(json_member(fact, "part")) ||
		    !json_is_text(json_member(fact, "name")))
			return false;
		FOR_EACH_JSON (value, json_member(fact, "values"))
			if (!set_is_valid(value, key))
				return false;
	}
	return json_object_is_type(list, json_type_array);
}

void facts_read(struct facts *facts, struct json_object *list, const char *key)
{
	FOR_EACH_JSON (fact, list)
		FOR_EACH_JSON (value, json_member(fact, "values"))
			if (json_member(value, "value"))
				set_read(value, key,
					 facts_members(facts, json_member_text(fact, "part"),
						       json_member_text(fact, "name"),
						       json_member_text(value, "value")));
}
