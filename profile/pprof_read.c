// A message may refer to any other, wherever that is. So there is a pass over the file for each
// kind.
#include <stdlib.h>
#include <string.h>

#include "profile/formats.h"
#include "profile/pprof.h"
#include "proto/macros.h"

#define MAX_FIELD 16
#define MAX_TIME_NS (INT64_MAX / 4)

// The messages of one kind, by their ids.
struct directory {
	struct intern ids;
	struct buffer entries;
};

struct location {
	size_t first, count; // In `location_frames`.
};

struct decoder {
	struct profile *profile;
	struct cursor file;
	const char *position; // Of the last field.
	struct profile_complaint *complaint;
	bool failed;
	struct buffer strings; // The number of each one's text.
	struct directory functions, mappings, locations;
	struct buffer location_frames, stack;
};

struct function {
	uint32_t name, file;
};

struct mapping {
	uint32_t file;
	uint64_t bias;
};

static bool fail(struct decoder *decoder, const char *what)
{
	if (!decoder->failed)
		profile_complain(decoder->complaint, "byte %td of its pprof data: %s",
				 decoder->position - decoder->file.at, what);
	decoder->failed = true;
	return false;
}

static bool read_varint(struct decoder *decoder, struct cursor *cursor, uint64_t *ret)
{
	const char *fault = protobuf_take_varint(cursor, ret);
	return !fault || fail(decoder, fault);
}

static bool next_field(struct decoder *decoder, struct cursor *cursor, struct protobuf_field *ret)
{
	if (decoder->failed || cursor->at == cursor->end)
		return false;
	decoder->position = cursor->at;
	const char *fault = protobuf_take_field(cursor, ret);
	return !fault || fail(decoder, fault);
}

// The last value of each of a message's plain numbers.
struct numbers {
	uint64_t of[MAX_FIELD];
};

static struct numbers read_numbers(struct decoder *decoder, struct cursor message)
{
	struct numbers numbers = { 0 };
	for (struct protobuf_field field; next_field(decoder, &message, &field);)
		if (field.type == WIRE_VARINT && field.number < MAX_FIELD)
			numbers.of[field.number] = field.value;
	return numbers;
}

static void for_each(struct decoder *decoder, uint64_t number,
		     void (*take)(struct decoder *decoder, struct cursor content))
{
	struct cursor rest = decoder->file;
	for (struct protobuf_field field; next_field(decoder, &rest, &field);) {
		if (field.number == number)
			take(decoder, field.bytes);
		if (decoder->profile->fault)
			fail(decoder, decoder->profile->fault);
	}
}

static void append(struct decoder *decoder, struct buffer *buffer, const void *data, size_t size)
{
	buffer_append(buffer, data, size);
	if (buffer->failed)
		fail(decoder, "out of memory");
}

static void enter(struct decoder *decoder, struct directory *directory, uint64_t id,
		  const void *entry, size_t size)
{
	uint32_t next = directory->ids.count;
	if (intern_add(&directory->ids, &id, sizeof(id)) != next)
		fail(decoder, "an id is used twice");
	append(decoder, &directory->entries, entry, size);
}

// Leaves `ret` as it is on failure.
static void look_up(struct decoder *decoder, const struct directory *directory, uint64_t id,
		    void *ret, size_t size)
{
	uint32_t index = intern_find(&directory->ids, &id, sizeof(id));
	if (index == INTERN_NONE)
		fail(decoder, "it refers to an entry that is not there");
	if (!decoder->failed)
		memcpy(ret, directory->entries.data + index * size, size);
}

static uint32_t text_of(struct decoder *decoder, uint64_t string)
{
	uint32_t text = 0;
	if (string < decoder->strings.size / sizeof(text))
		memcpy(&text, decoder->strings.data + string * sizeof(text), sizeof(text));
	else
		fail(decoder, "it refers to a string that is not there");
	return text;
}

static const char *string_of(struct decoder *decoder, uint64_t string)
{
	return profile_text(decoder->profile, text_of(decoder, string));
}

static void take_string(struct decoder *decoder, struct cursor content)
{
	const char *start = content.at;
	uint32_t text = profile_add_bytes(decoder->profile, start,
					  strnlen(start, (size_t)(content.end - content.at)));
	append(decoder, &decoder->strings, &text, sizeof(text));
}

static void take_type(struct decoder *decoder, struct cursor content)
{
	struct numbers type = read_numbers(decoder, content);
	profile_add_type(decoder->profile, string_of(decoder, type.of[TYPE_NAME]),
			 string_of(decoder, type.of[TYPE_UNIT]));
}

static void take_function(struct decoder *decoder, struct cursor content)
{
	struct numbers numbers = read_numbers(decoder, content);
	struct function function = {
		text_of(decoder, numbers.of[FUNCTION_NAME] ?: numbers.of[FUNCTION_SYSTEM_NAME]),
		text_of(decoder, numbers.of[FUNCTION_FILE]),
	};
	enter(decoder, &decoder->functions, numbers.of[FUNCTION_ID], &function, sizeof(function));
}

static void take_mapping(struct decoder *decoder, struct cursor content)
{
	struct numbers numbers = read_numbers(decoder, content);
	struct mapping mapping = { text_of(decoder, numbers.of[MAPPING_FILE]),
				   numbers.of[MAPPING_START] - numbers.of[MAPPING_OFFSET] };
	enter(decoder, &decoder->mappings, numbers.of[MAPPING_ID], &mapping, sizeof(mapping));
}

static uint32_t name_by_address(struct profile *profile, const struct mapping *mapping,
				uint64_t address)
{
	char name[320];
	snprintf(name, sizeof(name), "%.255s%s0x%lx",
		 basename(profile_text(profile, mapping->file)), mapping->file ? "+" : "",
		 address - mapping->bias);
	return profile_add_text(profile, name);
}

static void take_location(struct decoder *decoder, struct cursor content)
{
	struct numbers numbers = read_numbers(decoder, content);
	struct mapping mapping = { 0 };
	if (numbers.of[LOCATION_MAPPING])
		look_up(decoder, &decoder->mappings, numbers.of[LOCATION_MAPPING], &mapping,
			sizeof(mapping));
	struct location location = { decoder->location_frames.size / sizeof(uint32_t) };
	for (bool more = true; more;) {
		struct protobuf_field field;
		more = next_field(decoder, &content, &field);
		if (more ? field.number != LOCATION_LINE : location.count)
			continue;
		struct numbers line =
			more ? read_numbers(decoder, field.bytes) : (struct numbers){ 0 };
		struct function function = { 0 };
		if (line.of[LINE_FUNCTION])
			look_up(decoder, &decoder->functions, line.of[LINE_FUNCTION], &function,
				sizeof(function));
		if (!function.name)
			function.name = name_by_address(decoder->profile, &mapping,
							numbers.of[LOCATION_ADDRESS]);
		uint32_t frame = profile_add_frame(
			decoder->profile,
			(struct profile_frame){ function.name, mapping.file, function.file,
						(uint32_t)line.of[LINE_NUMBER] });
		append(decoder, &decoder->location_frames, &frame, sizeof(frame));
		location.count++;
	}
	enter(decoder, &decoder->locations, numbers.of[LOCATION_ID], &location, sizeof(location));
}

static struct profile_label read_label(struct decoder *decoder, struct cursor content)
{
	struct numbers label = read_numbers(decoder, content);
	char number[24];
	snprintf(number, sizeof(number), "%ld", (int64_t)label.of[LABEL_NUMBER]);
	return profile_make_label(
		decoder->profile, string_of(decoder, label.of[LABEL_KEY]),
		label.of[LABEL_NUMBER] ? number : string_of(decoder, label.of[LABEL_TEXT]));
}

static void push_location(struct decoder *decoder, uint64_t id)
{
	struct location location = { 0 };
	look_up(decoder, &decoder->locations, id, &location, sizeof(location));
	if (location.count && decoder->stack.size <= PROFILE_MAX_DEPTH * sizeof(uint32_t))
		append(decoder, &decoder->stack,
		       decoder->location_frames.data + location.first * sizeof(uint32_t),
		       LESSER(location.count, PROFILE_MAX_DEPTH + 1) * sizeof(uint32_t));
}

// A list of numbers may be packed or not. Either way each field's content is a run of them.
static void take_sample(struct decoder *decoder, struct cursor content)
{
	int64_t values[PROFILE_MAX_TYPES] = { 0 };
	struct profile_label labels[PROFILE_MAX_LABELS];
	size_t value_count = 0, label_count = 0;
	decoder->stack.size = 0;
	for (struct protobuf_field field; next_field(decoder, &content, &field);) {
		if (field.number == SAMPLE_LABEL && label_count < PROFILE_MAX_LABELS)
			labels[label_count++] = read_label(decoder, field.bytes);
		uint64_t number;
		while (field.number <= SAMPLE_VALUE && field.bytes.at < field.bytes.end &&
		       read_varint(decoder, &field.bytes, &number)) {
			if (field.number == SAMPLE_LOCATION)
				push_location(decoder, number);
			else if (value_count++ < PROFILE_MAX_TYPES)
				values[value_count - 1] = (int64_t)number;
		}
	}
	if (value_count != decoder->profile->type_count)
		fail(decoder, "a sample has not one value of each type");
	profile_add(decoder->profile,
		    &(struct profile_sample){ decoder->stack.size / sizeof(uint32_t),
					      (const void *)decoder->stack.data, label_count,
					      labels, values });
}

static bool has_number_after(const char *text, const char *lead, int64_t *ret)
{
	bool found = strncmp(text, lead, strlen(lead)) == 0;
	*ret = found ? strtol(text + strlen(lead), NULL, 10) : 0;
	return found;
}

static void take_comments(struct decoder *decoder, struct cursor content)
{
	for (uint64_t string;
	     content.at < content.end && read_varint(decoder, &content, &string);) {
		const char *text = string_of(decoder, string);
		int64_t number;
		if (has_number_after(text, PPROF_LOST_COMMENT, &number))
			profile_add_lost(decoder->profile, number);
		else if (!has_number_after(text, PPROF_VERSION_COMMENT, &number))
			profile_add_note(decoder->profile, text);
		else if (number > PPROF_VERSION)
			fail(decoder,
			     "a newer lateattach wrote it, in a format that this one lacks");
	}
}

static int64_t time_or_0(uint64_t value)
{
	return value <= MAX_TIME_NS ? (int64_t)value : 0;
}

static void take_header(struct decoder *decoder)
{
	struct profile *profile = decoder->profile;
	if (!profile->type_count) {
		fail(decoder, "it has no type of value, so it is not a profile");
		return;
	}
	struct numbers header = read_numbers(decoder, decoder->file);
	profile->time_ns = time_or_0(header.of[PPROF_TIME]);
	profile->duration_ns = time_or_0(header.of[PPROF_DURATION]);
	profile->period = time_or_0(header.of[PPROF_PERIOD]);
	size_t shown =
		profile_find_type(profile, string_of(decoder, header.of[PPROF_DEFAULT_TYPE]));
	profile->shown = LESSER(shown, profile->type_count - 1);
}

static void directory_deinit(struct directory *directory)
{
	intern_deinit(&directory->ids);
	buffer_deinit(&directory->entries);
}

bool profile_read_pprof(struct profile *profile, const char *data, size_t size,
			struct profile_complaint *complaint)
{
	const char *bytes = data;
	struct decoder decoder = { profile, { bytes, bytes + size }, bytes, complaint };
	for_each(&decoder, PPROF_STRING, take_string);
	for_each(&decoder, PPROF_COMMENT, take_comments);
	for_each(&decoder, PPROF_SAMPLE_TYPE, take_type);
	take_header(&decoder);
	for_each(&decoder, PPROF_FUNCTION, take_function);
	for_each(&decoder, PPROF_MAPPING, take_mapping);
	for_each(&decoder, PPROF_LOCATION, take_location);
	for_each(&decoder, PPROF_SAMPLE, take_sample);
	directory_deinit(&decoder.functions);
	directory_deinit(&decoder.mappings);
	directory_deinit(&decoder.locations);
	buffer_deinit(&decoder.strings);
	buffer_deinit(&decoder.location_frames);
	buffer_deinit(&decoder.stack);
	return !decoder.failed;
}
