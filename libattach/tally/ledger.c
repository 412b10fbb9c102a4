#include "libattach/tally/ledger.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/symbols/readable.h"
#include "libattach/tally/chosen.h"
#include "proto/macros.h"

#define ADDRESS_BITS 48
#define MAX_ID (1 << 24)
#define MAX_DEPTH 1024
#define OVERFLOW_LABEL "[over the limit]"
// These pass a request on to another of the wrapped functions.
#define ALLOCATORS_OWN "operator new*,reallocarray,posix_memalign,tc_*"

struct ledger_library {
	const char *path, *build_id;
	uint64_t bias;
	bool is_resolved;
	struct image *image; // Or NULL.
};

struct ledger_row {
	int64_t id;
	size_t depth;
	const uint32_t *frames;
	bool is_mapping;
	bool is_passed_over; // Its time is its caller's, and its calls, the first type, nobody's.
	int64_t values[LEDGER_MAX_TYPES], written[LEDGER_MAX_TYPES];
};

struct named_stack {
	size_t depth;
	uint32_t frames[MAX_DEPTH];
};

void ledger_init(struct ledger *ledger)
{
	latt_error_destroy(latt_process_open(ledger->pid, &ledger->process));
}

void ledger_deinit(struct ledger *ledger)
{
	latt_process_close(ledger->process);
	perf_map_deinit(&ledger->jit);
	free(ledger->libraries);
	free(ledger->rows);
	intern_deinit(&ledger->functions);
	free((void *)ledger->homes);
	pool_deinit(&ledger->pool);
}

static const struct latt_field *field_of(const struct latt_event *record, const char *name)
{
	FOR_EACH (field, record->record.fields, record->record.field_count)
		if (field->name && strcmp(field->name, name) == 0)
			return field;
	return NULL;
}

int64_t record_number(const struct latt_event *record, const char *name)
{
	const struct latt_field *field = field_of(record, name);
	return field && field->type != LATT_FIELD_STRING ? field->integer : LATT_UNKNOWN;
}

const char *record_text(const struct latt_event *record, const char *name)
{
	const struct latt_field *field = field_of(record, name);
	return field && field->type == LATT_FIELD_STRING ? field->string : NULL;
}

static void take_library(struct ledger *ledger, const struct latt_event *record)
{
	if (record_number(record, "number") != (int64_t)ledger->library_count + 1 ||
	    ledger->library_count == MAX_LIBRARIES)
		return;
	struct ledger_library library = {
		pool_copy_text(&ledger->pool, record_text(record, "path") ?: ""),
		pool_copy_text(&ledger->pool, record_text(record, "build_id") ?: ""),
		(uint64_t)record_number(record, "bias")
	};
	struct ledger_library *slot =
		ledger->pool.failed ? NULL : ARRAY_APPEND(ledger->libraries, ledger->library_count);
	if (slot)
		*slot = library;
	else
		ledger->images->profile->fault = "out of memory";
}

static struct ledger_library *library_of(struct ledger *ledger, uint64_t frame)
{
	uint64_t index = (frame >> ADDRESS_BITS) - 1;
	if (index >= ledger->library_count)
		return NULL;
	struct ledger_library *library = &ledger->libraries[index];
	if (!library->is_resolved)
		library->image = images_find_build(ledger->images, ledger->process, library->path,
						   library->build_id, library->bias);
	library->is_resolved = true;
	return library;
}

static uint64_t address_of(uint64_t frame)
{
	return frame & ((1ULL << ADDRESS_BITS) - 1);
}

static void push(struct named_stack *stack, uint32_t frame)
{
	if (stack->depth < MAX_DEPTH)
		stack->frames[stack->depth++] = frame;
}

static void push_named(struct ledger *ledger, struct named_stack *stack, const char *function,
		       const char *library)
{
	struct profile *profile = ledger->images->profile;
	push(stack, profile_add_frame(
			    profile, (struct profile_frame){ profile_add_text(profile, function),
							     profile_add_text(profile, library) }));
}

static void push_code(struct ledger *ledger, struct named_stack *stack, uint64_t frame)
{
	const struct ledger_library *library = library_of(ledger, frame);
	struct image *image = library ? library->image : NULL;
	uint64_t offset = address_of(frame) - (library ? library->bias : 0);
	if (image && offset >= image->library.start && offset < image->library.end) {
		struct named named = images_name(ledger->images, image, offset);
		FOR_EACH (each, named.frames, named.count)
			push(stack, *each);
		return;
	}
	perf_map_update(&ledger->jit, ledger->process);
	const char *function = perf_map_find(&ledger->jit, address_of(frame));
	push_named(ledger, stack, function ?: "[unknown]",
		   function	       ? "[jit]"
		   : library && !image ? library->path
				       : NULL);
}

static const struct symbol_table *symbols_of(const struct ledger_library *library)
{
	return library && library->image ? images_symbols(library->image) : NULL;
}

static void push_lock(struct ledger *ledger, struct named_stack *stack, uint64_t frame)
{
	const struct ledger_library *library = library_of(ledger, frame);
	const struct symbol_table *table = symbols_of(library);
	uint64_t offset = address_of(frame) - (library ? library->bias : 0);
	const struct symbol *symbol = table ? symbol_table_at(table, offset) : NULL;
	char name[600];
	if (!symbol)
		snprintf(name, sizeof(name), "[lock 0x%lx]", address_of(frame));
	else if (offset == symbol->address)
		snprintf(name, sizeof(name), "[lock %s]", READABLE(symbol->name));
	else
		snprintf(name, sizeof(name), "[lock %s+%lu]", READABLE(symbol->name),
			 offset - symbol->address);
	push_named(ledger, stack, name, symbol ? library->path : NULL);
}

static bool defines(const struct ledger_library *library, const char *function)
{
	const struct symbol_table *table = symbols_of(library);
	FOR_EACH (symbol, table ? table->symbols : NULL, table ? table->count : 0)
		if (symbol->type != STT_OBJECT && strcmp(symbol->name, function) == 0)
			return true;
	return false;
}

// With its library, so that it is the same function as in the stacks of those that it calls.
static void push_function(struct ledger *ledger, struct named_stack *stack, const char *symbol)
{
	uint32_t id = intern_add(&ledger->functions, symbol, strlen(symbol));
	const char **home =
		id == ledger->home_count ? ARRAY_APPEND(ledger->homes, ledger->home_count) : NULL;
	if (home)
		*home = NULL;
	for (uint64_t number = 1; home && !*home && number <= ledger->library_count; number++) {
		const struct ledger_library *library = library_of(ledger, number << ADDRESS_BITS);
		*home = defines(library, symbol) ? library->image->library.path : NULL;
	}
	push_named(ledger, stack, READABLE(symbol),
		   id < ledger->home_count ? ledger->homes[id] : NULL);
}

static void push_label(struct ledger *ledger, struct named_stack *stack, const char *label)
{
	bool is_overflow = strcmp(label, OVERFLOW_LABEL) == 0;
	if (ledger->labels == LABELS_OF_LOCKS && !is_overflow)
		push_lock(ledger, stack, strtoull(label, NULL, 16));
	else if (ledger->labels == LABELS_OF_FUNCTIONS && !is_overflow)
		push_function(ledger, stack, label);
	else
		push_named(ledger, stack, label, NULL);
}

static int compare_ids(const void *id, const void *row)
{
	return (int)(*(const int64_t *)id - ((const struct ledger_row *)row)->id);
}

static struct ledger_row *row_of(const struct ledger *ledger, int64_t id)
{
	return id > 0 && id < MAX_ID && ledger->rows ? bsearch(&id, ledger->rows, ledger->row_count,
							       sizeof(*ledger->rows), compare_ids)
						     : NULL;
}

// How many of the innermost frames say nothing.
static size_t count_needless(const struct ledger *ledger, const struct named_stack *stack)
{
	const struct profile *profile = ledger->images->profile;
	size_t count = 0;
	// An instrumented function is known by its first address, which may be in inlined code.
	if (ledger->labels == LABELS_OF_FUNCTIONS && stack->depth)
		return stack->depth -
		       chosen_matches(ledger->chosen,
				      profile_function(profile, stack->frames[stack->depth - 1]));
	while (ledger->labels == LABELS_OF_BLOCKS && count + 1 < stack->depth &&
	       chosen_matches(ALLOCATORS_OWN, profile_function(profile, stack->frames[count])))
		count++;
	return count;
}

static void take_stack(struct ledger *ledger, const struct latt_event *record)
{
	struct profile *profile = ledger->images->profile;
	struct ledger_row row = { record_number(record, "id") };
	if (row.id >= MAX_ID ||
	    row.id <= (ledger->row_count ? ledger->rows[ledger->row_count - 1].id : 0))
		return;
	struct named_stack stack = { 0 };
	const char *label = record_text(record, "label");
	row.is_mapping = label && ledger->labels == LABELS_OF_BLOCKS && strcmp(label, "mmap") == 0;
	if (label && !row.is_mapping)
		push_label(ledger, &stack, label);
	char *end;
	for (const char *text = record_text(record, "frames") ?: ""; stack.depth < MAX_DEPTH;
	     text = end) {
		uint64_t frame = strtoull(text, &end, 16);
		if (end == text)
			break;
		push_code(ledger, &stack, frame);
	}
	size_t needless = label ? 0 : count_needless(ledger, &stack);
	row.is_passed_over = needless && needless == stack.depth;
	const struct ledger_row *parent = row_of(ledger, record_number(record, "parent"));
	FOR_EACH (frame, parent ? parent->frames : NULL, parent ? parent->depth : 0)
		push(&stack, *frame);
	if (record_number(record, "truncated") || stack.depth == MAX_DEPTH) {
		stack.depth = LESSER(stack.depth, MAX_DEPTH - 1);
		push(&stack, profile_add_named_frame(profile, PROFILE_TRUNCATED));
	}
	row.depth = stack.depth - needless;
	uint32_t *frames = POOL_ARRAY(&ledger->pool, uint32_t, row.depth + 1);
	struct ledger_row *slot = frames ? ARRAY_APPEND(ledger->rows, ledger->row_count) : NULL;
	if (!slot) {
		profile->fault = "out of memory";
		return;
	}
	row.frames = memcpy(frames, stack.frames + needless, row.depth * sizeof(*frames));
	*slot = row;
}

static void take_values(struct ledger *ledger, const struct latt_event *record)
{
	const struct profile *profile = ledger->images->profile;
	struct ledger_row *row = row_of(ledger, record_number(record, "id"));
	for (size_t i = row && row->is_passed_over; row && i < profile->type_count; i++) {
		int64_t value =
			record_number(record, profile_text(profile, profile->types[i].name));
		row->values[i] = value == LATT_UNKNOWN ? 0 : value;
	}
}

void ledger_take(struct ledger *ledger, const struct latt_event *record)
{
	if (strcmp(record->record.name, "values") == 0)
		take_values(ledger, record);
	else if (strcmp(record->record.name, "stack") == 0)
		take_stack(ledger, record);
	else if (strcmp(record->record.name, "library") == 0)
		take_library(ledger, record);
}

void ledger_write(struct ledger *ledger, bool only_change)
{
	struct profile *profile = ledger->images->profile;
	struct profile_label mapping = profile_make_label(profile, "allocator", "mmap");
	FOR_EACH (row, ledger->rows, ledger->row_count) {
		int64_t values[LEDGER_MAX_TYPES];
		bool any = false;
		for (size_t i = 0; i < LEDGER_MAX_TYPES; i++) {
			values[i] = (int64_t)((uint64_t)row->values[i] -
					      (uint64_t)(only_change ? row->written[i] : 0));
			any |= values[i] != 0;
		}
		if (only_change)
			memcpy(row->written, row->values, sizeof(values));
		if (any && row->depth)
			profile_add(profile,
				    &(struct profile_sample){ row->depth, row->frames,
							      row->is_mapping, &mapping, values });
	}
}

int64_t ledger_total(const struct ledger *ledger, size_t type)
{
	uint64_t total = 0;
	FOR_EACH (row, ledger->rows, ledger->row_count)
		total += (uint64_t)row->values[type];
	return (int64_t)total;
}
