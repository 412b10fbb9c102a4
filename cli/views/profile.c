// A profile's totals and top entries, or those of a difference.
#include <stdlib.h>
#include <string.h>

#include "cli/views/table.h"
#include "cli/views/views.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define AMOUNT_WIDTH 10
#define SHOWN_FRAMES 8
#define SHOWN_LIKE_NOTES 3

struct amount amount_of(int64_t value, const char *unit, bool with_sign)
{
	static const struct step {
		const char *unit, *name;
		int64_t size;
	} steps[] = {
		{ "nanoseconds", "s", NS_PER_S },   { "nanoseconds", "ms", NS_PER_MS },
		{ "nanoseconds", "µs", NS_PER_US }, { "nanoseconds", "ns", 1 },
		{ "bytes", "GiB", 1 << 30 },	    { "bytes", "MiB", 1 << 20 },
		{ "bytes", "KiB", 1 << 10 },	    { "bytes", "B", 1 },
	};
	struct amount amount;
	const char *sign = with_sign && value > 0 ? "+" : "";
	snprintf(amount.text, sizeof(amount.text), "%s%ld", sign, value);
	FOR_EACH (step, steps, ARRAY_SIZE(steps)) {
		if (strcmp(step->unit, unit) != 0 || labs(value) < step->size)
			continue;
		double scaled = (double)value / (double)step->size;
		int decimals = step->size == 1 ? 0 : labs(value) < 10 * step->size ? 2 : 1;
		snprintf(amount.text, sizeof(amount.text), "%s%.*f %s", sign, decimals, scaled,
			 step->name);
		break;
	}
	return amount;
}

static double percent(int64_t part, int64_t whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

// Each of many processes may have a note that differs from the others' only in its numbers.
static void print_notes(FILE *stream, struct json_object *notes, bool is_whole)
{
	AUTO_JSON struct json_object *counts = json_object_new_object();
	size_t hidden = 0;
	FOR_EACH_JSON (note, notes) {
		AUTO_FREE char *words = text_format("%s", json_object_get_string(note));
		char *end = words;
		for (const char *at = words; *at; at++)
			if (*at < '0' || *at > '9')
				*end++ = *at;
		*end = '\0';
		int64_t count = json_member_int(counts, words) + 1;
		json_object_object_add(counts, words, json_int(count));
		if (count > SHOWN_LIKE_NOTES && !is_whole) {
			hidden++;
			continue;
		}
		fputs("note: ", stream);
		print_escaped(stream, json_object_get_string(note));
		fputc('\n', stream);
	}
	if (hidden)
		fprintf(stream, "... and %zu more like those; --all lists them\n", hidden);
}

static void print_totals(FILE *stream, struct json_object *reply, bool is_whole)
{
	const char *unit = json_member_text(reply, "unit"), *between = "";
	int64_t total = json_member_int(reply, "total"), lost = json_member_int(reply, "lost");
	int64_t samples = 0;
	FOR_EACH_JSON (type, json_member(reply, "types")) {
		int64_t value = json_member_int(type, "total");
		print_known(stream, between, type, "type", ": ");
		fputs(amount_of(value, json_member_text(type, "unit"), false).text, stream);
		between = ", ";
		if (strcmp(json_member_text(type, "type"), "samples") == 0)
			samples = value;
	}
	if (json_member(reply, "duration_ns"))
		fprintf(stream, ", over %s",
			amount_of(json_member_int(reply, "duration_ns"), "nanoseconds", false)
				.text);
	fprintf(stream, "\n%.1f%% in truncated stacks, ",
		percent(json_member_int(reply, "truncated"), total));
	if (samples || !lost)
		fprintf(stream, "%.1f%% lost\n", percent(lost, samples + lost));
	else
		fprintf(stream, "%ld lost\n", lost);
	print_notes(stream, json_member(reply, "notes"), is_whole);
	int64_t base = json_member_int(reply, "base_total");
	if (json_member(reply, "base_total") && !base)
		fputs("the base has none of it\n", stream);
	else if (json_member(reply, "base_total"))
		fprintf(stream, "against the base's %s: %s (%+.1f%%)\n",
			amount_of(base, unit, false).text, amount_of(total - base, unit, true).text,
			percent(total - base, base));
}

// In a difference it is the change, and that as a share of the base's whole.
static void add_value(struct table *table, struct json_object *reply, struct json_object *entry,
		      const char *key, const char *base_key)
{
	bool is_change = json_member(entry, base_key);
	int64_t value = json_member_int(entry, key) - json_member_int(entry, base_key);
	int64_t whole = json_member_int(reply, is_change ? "base_total" : "total");
	struct amount amount = amount_of(value, json_member_text(reply, "unit"), is_change);
	table_add_format(table, "%*s", AMOUNT_WIDTH + (strstr(amount.text, "µ") != NULL),
			 amount.text);
	table_add_format(table, is_change ? "%+6.1f" : "%6.1f", percent(value, whole));
}

static void print_rest(FILE *stream, struct json_object *reply, const char *key,
		       const char *count_key)
{
	int64_t more =
		json_member_int(reply, count_key) - (int64_t)json_count(json_member(reply, key));
	if (more)
		fprintf(stream, "  ... and %ld more; --all lists them\n", more);
}

static void add_place(struct table *table, struct json_object *frame)
{
	const char *file = json_member_text(frame, "file");
	const char *library = json_member_text(frame, "library");
	if (file && json_member(frame, "line"))
		table_add_format(table, "%s:%ld", basename(file), json_member_int(frame, "line"));
	else
		table_add(table, library ? basename(library) : NULL);
}

// A row for each frame, innermost first.
static void print_stacks(FILE *stream, struct json_object *reply, bool is_whole)
{
	struct table table = TABLE("    GROWTH", "WHERE", "STACK");
	FOR_EACH_JSON (stack, json_member(reply, "stacks")) {
		struct json_object *frames = json_member(stack, "frames");
		struct amount amount = amount_of(json_member_int(stack, "total"),
						 json_member_text(reply, "unit"), true);
		size_t depth = json_count(frames);
		size_t shown = is_whole || depth <= SHOWN_FRAMES + 1 ? depth : SHOWN_FRAMES;
		for (size_t i = 0; i < shown; i++) {
			struct json_object *frame = json_object_array_get_idx(frames, i);
			table_add_format(&table, "%*s", AMOUNT_WIDTH, i ? "" : amount.text);
			add_place(&table, frame);
			table_add_member(&table, frame, "function");
		}
		if (shown == depth)
			continue;
		table_add(&table, "");
		table_add(&table, "");
		table_add_format(&table, "... and %zu callers", depth - shown);
	}
	table_finish(&table, stream, SIZE_MAX);
	print_rest(stream, reply, "stacks", "stack_count");
}

void view_profile(FILE *stream, struct json_object *reply, const char *heading, bool is_whole)
{
	print_totals(stream, reply, is_whole);
	struct json_object *chosen = json_member(reply, "chosen");
	const char *unit = json_member_text(reply, "unit");
	if (chosen)
		fprintf(stream, "the chosen functions: %s self, %s in total\n",
			amount_of(json_member_int(chosen, "self"), unit, false).text,
			amount_of(json_member_int(chosen, "total"), unit, false).text);
	struct json_object *entries = json_member(reply, "entries");
	struct json_object *stacks = json_member(reply, "stacks");
	if (!json_count(stacks ?: entries))
		return;
	print_known(stream, "\nby ", reply, "type", ":\n");
	if (stacks) {
		print_stacks(stream, reply, is_whole);
		return;
	}
	struct table table =
		TABLE("      SELF", "     %", "     TOTAL", "     %", "LIBRARY", heading);
	FOR_EACH_JSON (entry, entries) {
		const char *library = json_member_text(entry, "library");
		add_value(&table, reply, entry, "self", "base_self");
		add_value(&table, reply, entry, "total", "base_total");
		table_add(&table, library ? basename(library) : NULL);
		table_add_member(&table, entry, "function");
	}
	table_finish(&table, stream, SIZE_MAX);
	print_rest(stream, reply, "entries", "entry_count");
}
