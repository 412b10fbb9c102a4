#include "tools/tally/report.h"

#include "tools/tally/libraries.h"

#define FORMAT_VERSION 1

struct summary {
	size_t count;
	struct latt_field fields[LATT_MAX_FIELDS];
};

struct stored {
	struct stored *newer;
	size_t size, entry_count;
	struct summary summary;
	int64_t values[][TABLE_COUNTERS];
};

static struct stored *oldest_stored;
static int64_t start_ns, snapshot_count;
static uint64_t pass;

void report_begin(void)
{
	oldest_stored = NULL;
	start_ns = now_ns();
	snapshot_count = 0;
}

static struct latt_field number(const char *name, int64_t value)
{
	return (struct latt_field){ name, LATT_FIELD_INT, .integer = value };
}

static struct latt_field text(const char *name, const char *value)
{
	return (struct latt_field){ name, LATT_FIELD_STRING, .string = value };
}

static size_t type_count(void)
{
	size_t count = 0;
	while (count < TABLE_COUNTERS && tally_kind.types[count])
		count++;
	return count;
}

static bool send_libraries(struct reader *reader)
{
	for (; reader->libraries < libraries_count(); reader->libraries++) {
		const struct library *library = libraries_get(reader->libraries + 1);
		struct latt_field fields[] = {
			number("number", reader->libraries + 1),
			text("path", library->path),
			{ "bias", LATT_FIELD_ADDRESS, .address = library->bias },
			text("build_id", library->build_id),
		};
		if (latt_emit(reader->tool, "library", fields, COUNT_OF(fields)))
			return false;
	}
	return true;
}

static bool send_stack(struct reader *reader, const struct entry *entry)
{
	char frames[TABLE_MAX_DEPTH * (FRAME_TEXT_LENGTH + 1) + 1], *end = frames;
	for (size_t i = 0; i < entry->depth; i++) {
		end = frame_write(entry->frames[i], end);
		*end++ = ' ';
	}
	*(end - (end > frames)) = '\0';
	struct latt_field fields[] = {
		number("id", entry->id),
		number("parent", entry->parent ? entry->parent->id : LATT_UNKNOWN),
		text("label", entry->label),
		text("frames", frames),
		number("truncated", entry->truncated),
	};
	if (!send_libraries(reader) || latt_emit(reader->tool, "stack", fields, COUNT_OF(fields)))
		return false;
	reader->newest_stack = entry->id;
	return true;
}

static bool send_values(struct reader *reader, const struct entry *entry, const int64_t *values)
{
	struct latt_field fields[1 + TABLE_COUNTERS] = { number("id", entry->id) };
	for (size_t i = 0; i < type_count(); i++)
		fields[1 + i] = number(tally_kind.types[i], values[i]);
	return (entry->id <= reader->newest_stack || send_stack(reader, entry)) &&
	       !latt_emit(reader->tool, "values", fields, 1 + type_count());
}

static void read_values(struct entry *entry, bool is_snapshot, int64_t *ret)
{
	for (size_t i = 0; i < TABLE_COUNTERS; i++)
		ret[i] = entry->counters[i];
	if (tally_kind.derive)
		tally_kind.derive(entry, is_snapshot, ret);
}

static void summarise(const char *reason, bool is_snapshot, struct summary *ret)
{
	struct latt_field *field = ret->fields;
	*field++ = number("version", FORMAT_VERSION);
	*field++ = text("reason", reason);
	*field++ = number("snapshot", is_snapshot ? ++snapshot_count : LATT_UNKNOWN);
	*field++ = number("duration_ns", now_ns() - start_ns);
	*field++ = number("memory", (int64_t)memory_used());
	*field++ = number("limit", (int64_t)memory_limit());
	*field++ = number("dropped", tally.dropped);
	ret->count = (size_t)(field - ret->fields);
	if (tally_kind.describe)
		ret->count += tally_kind.describe(field);
}

// If the client is too far behind, it gets no `report`, and the same stacks again next time.
void report_send(struct reader *reader, const char *reason, bool is_snapshot)
{
	bool is_whole = true;
	pass++;
	for (struct entry *entry = NULL; is_whole && (entry = table_next(entry));) {
		int64_t values[TABLE_COUNTERS];
		read_values(entry, is_snapshot, values);
		uint64_t checksum = 1;
		for (size_t i = 0; i < TABLE_COUNTERS; i++)
			checksum = (checksum ^ checksum >> 29 ^ (uint64_t)values[i]) *
				   0x9e3779b97f4a7c15ULL;
		if (checksum != entry->checksum)
			entry->changed_in = pass;
		entry->checksum = checksum;
		if (entry->changed_in > reader->pass || entry->id > reader->newest_stack)
			is_whole = send_values(reader, entry, values);
	}
	struct summary summary;
	summarise(reason, is_snapshot, &summary);
	summary.fields[summary.count++] = number("joined", reader->has_joined);
	if (is_whole && !latt_emit(reader->tool, "report", summary.fields, summary.count))
		reader->pass = pass;
}

bool report_store(void)
{
	size_t count = 0;
	for (const struct entry *entry = NULL; (entry = table_next(entry));)
		count++;
	size_t size = sizeof(struct stored) + count * sizeof(oldest_stored->values[0]);
	struct stored *stored = memory_map(size), **place = &oldest_stored;
	if (!stored)
		return false;
	stored->size = size;
	for (struct entry *entry = NULL; stored->entry_count < count;) {
		entry = table_next(entry);
		read_values(entry, true, stored->values[stored->entry_count++]);
	}
	summarise("program", true, &stored->summary);
	while (*place)
		place = &(*place)->newer;
	*place = stored;
	return true;
}

void report_send_stored(struct reader *reader)
{
	static const int64_t zeros[TABLE_COUNTERS];
	for (const struct stored *stored = oldest_stored; stored; stored = stored->newer) {
		bool is_whole = true;
		size_t i = 0;
		for (const struct entry *entry = NULL; is_whole && (entry = table_next(entry)); i++)
			is_whole = send_values(reader, entry,
					       i < stored->entry_count ? stored->values[i] : zeros);
		if (is_whole)
			latt_emit(reader->tool, "report", stored->summary.fields,
				  stored->summary.count);
		reader->pass = 0;
	}
}

void report_drop_stored(void)
{
	while (oldest_stored) {
		struct stored *stored = oldest_stored;
		oldest_stored = stored->newer;
		memory_unmap(stored, stored->size);
	}
}
