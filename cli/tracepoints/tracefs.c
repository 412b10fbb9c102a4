#include "cli/tracepoints/tracefs.h"

#include <ctype.h>
#include <glob.h>
#include <limits.h>

#include "libattach/base/scope.h"
#include "proto/macros.h"

#define MAX_ARRAY_SIZE 1024 // What is shown of one.

static enum exit_status find_events(const char **ret)
{
	static const char *const places[] = { "/sys/kernel/tracing/events",
					      "/sys/kernel/debug/tracing/events" };
	int first_errno = 0;
	FOR_EACH (place, places, ARRAY_SIZE(places)) {
		*ret = *place;
		if (euidaccess(*place, R_OK | X_OK) == 0)
			return EXIT_DONE;
		first_errno = first_errno ? first_errno : errno;
	}
	return FAIL(EXIT_FAILED, "cannot read the tracepoints in %s: %s; %s", places[0],
		    strerror(first_errno),
		    first_errno == ENOENT
			    ? "as root, mount -t tracefs tracefs /sys/kernel/tracing"
			    : "--tracepoint needs your own right to them, so use sudo");
}

static uint32_t number_after(const char *line, const char *label)
{
	const char *at = strstr(line, label);
	return at ? (uint32_t)strtoul(at + strlen(label), NULL, 10) : 0;
}

// From "\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;".
static void parse_field(const char *line, struct tracepoint *tracepoint)
{
	char declaration[256];
	if (sscanf(line, " field:%255[^;]", declaration) != 1 ||
	    tracepoint->field_count == LATT_MAX_FIELDS)
		return;
	struct tracepoint_field field = {
		.offset = number_after(line, "\toffset:"),
		.size = number_after(line, "\tsize:"),
		.is_signed = number_after(line, "\tsigned:"),
		.is_relative = strstr(declaration, "__rel_loc"),
	};
	field.is_elsewhere = field.is_relative || strstr(declaration, "__data_loc");
	field.is_array = field.is_elsewhere || strchr(declaration, '[') || field.size > 8;
	char *end = strchr(declaration, '[');
	if (end && !field.is_elsewhere)
		*end = '\0';
	field.is_pointer = strchr(declaration, '*');
	field.is_text = field.is_array && !field.is_pointer && strstr(declaration, "char") &&
			!strstr(declaration, "unsigned");
	const char *name = declaration + strlen(declaration);
	while (name > declaration && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
		name--;
	// The event has these two of its own.
	bool clashes = strcmp(name, "tid") == 0 || strcmp(name, "cpu") == 0;
	snprintf(field.name, sizeof(field.name), "%.60s%s", name, clashes ? "_" : "");
	if (strncmp(name, "common_", strlen("common_")) != 0)
		tracepoint->fields[tracepoint->field_count++] = field;
}

static enum exit_status add(const char *path, const char *name, struct tracepoint **list,
			    size_t *count)
{
	FILE *file = fopen(path, "re");
	if (!file)
		return FAIL(EXIT_FAILED, "cannot read %s: %s; use sudo", path, strerror(errno));
	struct tracepoint found = { 0 };
	snprintf(found.name, sizeof(found.name), "%.*s", (int)(strrchr(name, '/') - name), name);
	for (char *slash; (slash = strchr(found.name, '/'));)
		*slash = ':';
	for (char line[512]; fgets(line, sizeof(line), file) && !strstr(line, "print fmt:");) {
		found.id = found.id ? found.id : number_after(line, "ID: ");
		parse_field(line, &found);
	}
	fclose(file);
	FOR_EACH (known, *list, *count)
		if (known->id == found.id)
			return EXIT_DONE;
	struct tracepoint *longer = reallocarray(*list, *count + 1, sizeof(found));
	if (!longer)
		message_out_of_memory();
	longer[(*count)++] = found;
	*list = longer;
	return EXIT_DONE;
}

enum exit_status tracefs_find(const char *pattern, struct tracepoint **list, size_t *count)
{
	const char *colon = strchr(pattern, ':'), *events;
	if (!colon || strpbrk(pattern, "/."))
		return FAIL(EXIT_USAGE,
			    "'%s' is no tracepoint's name; write it as sched:sched_switch or "
			    "'amdgpu:*'",
			    pattern);
	enum exit_status status = find_events(&events);
	if (status)
		return status;
	char wanted[PATH_MAX];
	snprintf(wanted, sizeof(wanted), "%s/%.*s/%s/format", events, (int)(colon - pattern),
		 pattern, colon + 1);
	glob_t found;
	if (glob(wanted, 0, NULL, &found) != 0)
		return FAIL(EXIT_FAILED, "no tracepoint matches '%s'; %s lists them", pattern,
			    events);
	for (size_t i = 0; i < found.gl_pathc && !status; i++)
		status =
			add(found.gl_pathv[i], found.gl_pathv[i] + strlen(events) + 1, list, count);
	globfree(&found);
	return status;
}

// Any array but text reads as its bytes in hexadecimal.
static const char *decode_array(const struct tracepoint_field *field, const char *data, size_t size,
				struct buffer *texts)
{
	size = LESSER(size, MAX_ARRAY_SIZE);
	char *text = pack_extend(texts, 2 * size + 1);
	*text = '\0';
	if (field->is_text)
		*(char *)mempcpy(text, data, size) = '\0';
	for (size_t i = 0; i < size && !field->is_text; i++)
		sprintf(text + 2 * i, "%02x", (unsigned char)data[i]);
	return text;
}

static struct latt_field decode(const struct tracepoint_field *field, const char *record,
				size_t record_size, struct buffer *texts)
{
	struct latt_field value = { field->name, LATT_FIELD_INT, .integer = LATT_UNKNOWN };
	size_t offset = field->offset, size = field->size;
	if (field->is_elsewhere && offset + size <= record_size && size == sizeof(uint32_t)) {
		uint32_t place;
		memcpy(&place, record + offset, size);
		offset = (place & 0xffff) + (field->is_relative ? offset + size : 0);
		size = place >> 16;
	}
	if (offset + size > record_size || (!size && !field->is_array))
		return value;
	if (field->is_array) {
		value.type = LATT_FIELD_STRING;
		value.string = decode_array(field, record + offset, size, texts);
		return value;
	}
	value.address = 0;
	memcpy(&value.address, record + offset, size);
	unsigned spare_bits = 64 - 8 * (unsigned)size;
	if (field->is_signed)
		value.integer = (int64_t)(value.address << spare_bits) >> spare_bits;
	if (field->is_pointer || (!field->is_signed && value.integer < 0))
		value.type = LATT_FIELD_ADDRESS;
	return value;
}

void tracefs_decode(const struct tracepoint *tracepoint, const char *record, size_t size,
		    struct buffer *texts, struct read_event *read)
{
	// With room for all, the texts never move.
	texts->size = 0;
	pack_extend(texts, (size_t)LATT_MAX_FIELDS * (2 * MAX_ARRAY_SIZE + 1));
	texts->size = 0;
	FOR_EACH (field, tracepoint->fields, tracepoint->field_count) {
		struct latt_field value = decode(field, record, size, texts);
		fields_add_own(read, &value);
	}
}
