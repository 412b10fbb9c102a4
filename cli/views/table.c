#include "cli/views/table.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/text.h"
#include "proto/macros.h"
#include "proto/text.h"

#define MAX_COLUMNS 12
// One very long cell sticks out, rather than push the whole column aside.
#define MAX_WIDTH 48

void table_add(struct table *table, const char *text)
{
	if (table->count == table->capacity) {
		table->capacity = 2 * table->capacity + 64;
		table->cells = reallocarray(table->cells, table->capacity, sizeof(*table->cells));
	}
	char *cell = text ? text_escape(text, true) : NULL;
	if (!table->cells || (text && !cell))
		message_out_of_memory();
	table->cells[table->count++] = cell;
}

void table_add_member(struct table *table, struct json_object *object, const char *key)
{
	table_add(table, json_member_text(object, key));
}

void table_add_format(struct table *table, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = text_vformat(format, arguments);
	va_end(arguments);
	table_add(table, text);
	free(text);
}

void table_add_time(struct table *table, int64_t ns)
{
	if (ns == LATT_UNKNOWN)
		table_add(table, NULL);
	else if (ns < NS_PER_US)
		table_add_format(table, "%ld ns", ns);
	else if (ns < NS_PER_MS)
		table_add_format(table, "%.1f µs", (double)ns / NS_PER_US);
	else if (ns < NS_PER_S)
		table_add_format(table, "%.1f ms", (double)ns / NS_PER_MS);
	else
		table_add_format(table, "%.2f s", (double)ns / NS_PER_S);
}

static const char *member_with_suffix(struct json_object *object, const char *key,
				      const char *suffix)
{
	char whole[64];
	snprintf(whole, sizeof(whole), "%s%s", key, suffix);
	return json_member_text(object, whole);
}

void table_add_function(struct table *table, struct json_object *object, const char *key)
{
	const char *address = json_member_text(object, key);
	const char *name = member_with_suffix(object, key, "_name");
	const char *path = member_with_suffix(object, key, "_library");
	if (path)
		table_add_format(table, "%s in %s", name ? name : address, basename(path));
	else
		table_add(table, address);
}

static int width_of(const char *text)
{
	int width = 0;
	for (; *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

static void print_row(FILE *stream, const char *const *cells, const int *widths, size_t columns)
{
	int padding = 0;
	for (size_t i = 0; i < columns; i++) {
		if (!widths[i])
			continue;
		const char *cell = cells[i] ? cells[i] : "-";
		fprintf(stream, "%*s  %s", padding, "", cell);
		padding = GREATER(widths[i] - width_of(cell), 0);
	}
	fputc('\n', stream);
}

void table_finish(struct table *table, FILE *stream, size_t max_rows)
{
	size_t columns = 1;
	while (columns < MAX_COLUMNS && table->headings[columns])
		columns++;
	size_t rows = table->count / columns, shown = LESSER(rows, max_rows);
	int widths[MAX_COLUMNS] = { 0 };
	for (size_t i = 0; i < shown * columns; i++) {
		if (!table->cells[i])
			continue;
		int width = LESSER(width_of(table->cells[i]), MAX_WIDTH);
		width = GREATER(width, width_of(table->headings[i % columns]));
		widths[i % columns] = GREATER(widths[i % columns], width);
	}
	if (rows)
		print_row(stream, table->headings, widths, columns);
	for (size_t row = 0; row < shown; row++)
		print_row(stream, (const char *const *)&table->cells[row * columns], widths,
			  columns);
	if (shown < rows)
		fprintf(stream, "  ... and %zu more; --all lists them\n", rows - shown);
	for (size_t i = 0; i < table->count; i++)
		free(table->cells[i]);
	free(table->cells);
}
