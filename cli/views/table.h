// Text in columns that are as wide as they need to be.
#pragma once

#include "proto/json.h"

struct table {
	const char *const *headings; // NULL ends them.
	size_t count, capacity;
	char **cells; // Row by row.
};

#define TABLE(...) ((struct table){ (const char *const[]){ __VA_ARGS__, NULL } })

// Each of these adds the next cell, escaped. NULL, or a member that is null, shows as "-".
void table_add(struct table *table, const char *text);
void table_add_member(struct table *table, struct json_object *object, const char *key);
// Nanoseconds, in the unit that suits them; LATT_UNKNOWN shows as "-".
void table_add_time(struct table *table, int64_t ns);
// From the members KEY, KEY_name and KEY_library.
void table_add_function(struct table *table, struct json_object *object, const char *key);
__attribute__((format(printf, 2, 3))) void table_add_format(struct table *table, const char *format,
							    ...);

// Prints it indented, without the columns that hold nothing, and frees the cells. Rows past
// `max_rows` are only counted.
void table_finish(struct table *table, FILE *stream, size_t max_rows);
