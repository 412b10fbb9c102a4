// Texts keep their numbers, and each frame is a location with the next higher number.
#include <stdlib.h>
#include <string.h>

#include "libattach/base/scope.h"
#include "profile/formats.h"
#include "profile/pprof.h"
#include "proto/macros.h"
#include "proto/text.h"

struct encoder {
	const struct profile *profile;
	struct buffer file, message, part;
	struct intern functions, mappings;
	uint32_t string_count;
};

// Leaves `inner` empty.
static void put_inner(struct buffer *buffer, uint64_t field, struct buffer *inner)
{
	protobuf_put_bytes(buffer, field, inner->data, inner->size);
	buffer->failed |= inner->failed;
	inner->size = 0;
}

// Strict readers take only UTF-8.
static uint32_t put_string(struct encoder *encoder, const char *text)
{
	AUTO_FREE char *valid = text_escape(text, false);
	encoder->file.failed |= !valid;
	if (valid)
		protobuf_put_bytes(&encoder->file, PPROF_STRING, valid, strlen(valid));
	return encoder->string_count++;
}

static void put_type(struct encoder *encoder, uint64_t field, const struct profile_type *type)
{
	protobuf_put_number(&encoder->message, TYPE_NAME, type->name);
	protobuf_put_number(&encoder->message, TYPE_UNIT, type->unit);
	put_inner(&encoder->file, field, &encoder->message);
}

static void put_sample(struct encoder *encoder, const struct profile_sample *sample)
{
	FOR_EACH (frame, sample->frames, sample->depth)
		protobuf_put_varint(&encoder->part, *frame + 1);
	put_inner(&encoder->message, SAMPLE_LOCATION, &encoder->part);
	FOR_EACH (value, sample->values, encoder->profile->type_count)
		protobuf_put_varint(&encoder->part, (uint64_t)*value);
	put_inner(&encoder->message, SAMPLE_VALUE, &encoder->part);
	FOR_EACH (label, sample->labels, sample->label_count) {
		protobuf_put_number(&encoder->part, LABEL_KEY, label->key);
		protobuf_put_number(&encoder->part, LABEL_TEXT, label->value);
		put_inner(&encoder->message, SAMPLE_LABEL, &encoder->part);
	}
	put_inner(&encoder->file, PPROF_SAMPLE, &encoder->message);
}

// Each of these two writes the entry when it is first needed, and returns its id.
static uint32_t function_of(struct encoder *encoder, const struct profile_frame *frame)
{
	uint32_t known = encoder->functions.count, key[] = { frame->function, frame->file };
	uint32_t id = intern_add(&encoder->functions, key, sizeof(key));
	encoder->file.failed |= id == INTERN_NONE;
	if (id == known) {
		protobuf_put_number(&encoder->message, FUNCTION_ID, id + 1);
		protobuf_put_number(&encoder->message, FUNCTION_NAME, frame->function);
		protobuf_put_number(&encoder->message, FUNCTION_FILE, frame->file);
		put_inner(&encoder->file, PPROF_FUNCTION, &encoder->message);
	}
	return id + 1;
}

static uint32_t mapping_of(struct encoder *encoder, uint32_t library)
{
	uint32_t known = encoder->mappings.count;
	uint32_t id = intern_add(&encoder->mappings, &library, sizeof(library));
	encoder->file.failed |= id == INTERN_NONE;
	if (id == known) {
		protobuf_put_number(&encoder->message, MAPPING_ID, id + 1);
		protobuf_put_number(&encoder->message, MAPPING_FILE, library);
		protobuf_put_number(&encoder->message, MAPPING_HAS_FUNCTIONS, true);
		put_inner(&encoder->file, PPROF_MAPPING, &encoder->message);
	}
	return id + 1;
}

static void put_location(struct encoder *encoder, uint32_t id)
{
	const struct profile_frame *frame = profile_frame(encoder->profile, id);
	uint32_t function = function_of(encoder, frame);
	uint32_t mapping = frame->library ? mapping_of(encoder, frame->library) : 0;
	protobuf_put_number(&encoder->message, LOCATION_ID, id + 1);
	protobuf_put_number(&encoder->message, LOCATION_MAPPING, mapping);
	protobuf_put_number(&encoder->part, LINE_FUNCTION, function);
	protobuf_put_number(&encoder->part, LINE_NUMBER, frame->line);
	put_inner(&encoder->message, LOCATION_LINE, &encoder->part);
	put_inner(&encoder->file, PPROF_LOCATION, &encoder->message);
}

static void put_comment(struct encoder *encoder, const char *text)
{
	protobuf_put_number(&encoder->file, PPROF_COMMENT, put_string(encoder, text));
}

static void put_numbered_comment(struct encoder *encoder, const char *lead, int64_t number)
{
	char text[64];
	snprintf(text, sizeof(text), "%s%ld", lead, number);
	put_comment(encoder, text);
}

static void encode(const struct profile *profile, struct buffer *ret)
{
	struct encoder encoder = { profile, .file.failed = profile->fault };
	FOR_EACH (type, profile->types, profile->type_count)
		put_type(&encoder, PPROF_SAMPLE_TYPE, type);
	FOR_EACH_SAMPLE (sample, profile)
		put_sample(&encoder, &sample);
	for (uint32_t frame = 0; frame < profile->frames.count; frame++)
		put_location(&encoder, frame);
	for (uint32_t text = 0; text < profile->texts.count; text++)
		put_string(&encoder, profile_text(profile, text));

	protobuf_put_number(&encoder.file, PPROF_TIME, (uint64_t)profile->time_ns);
	protobuf_put_number(&encoder.file, PPROF_DURATION, (uint64_t)profile->duration_ns);
	put_type(&encoder, PPROF_PERIOD_TYPE, &profile->types[profile->shown]);
	protobuf_put_number(&encoder.file, PPROF_PERIOD, (uint64_t)profile->period);
	protobuf_put_number(&encoder.file, PPROF_DEFAULT_TYPE, profile->types[profile->shown].name);
	put_numbered_comment(&encoder, PPROF_VERSION_COMMENT, PPROF_VERSION);
	if (profile->lost)
		put_numbered_comment(&encoder, PPROF_LOST_COMMENT, profile->lost);
	for (uint32_t note = 0; note < profile->notes.count; note++)
		put_comment(&encoder, intern_data(&profile->notes, note));

	buffer_gzip(&encoder.file, ret);
	buffer_deinit(&encoder.file);
	buffer_deinit(&encoder.message);
	buffer_deinit(&encoder.part);
	intern_deinit(&encoder.functions);
	intern_deinit(&encoder.mappings);
}

bool profile_write_pprof(const struct profile *profile, FILE *stream)
{
	AUTO_BUFFER struct buffer file = { 0 };
	encode(profile, &file);
	if (!file.failed)
		fwrite(file.data, 1, file.size, stream);
	return !file.failed;
}

char *profile_pack(const struct profile *profile)
{
	AUTO_BUFFER struct buffer file = { 0 };
	struct buffer text = { 0 };
	encode(profile, &file);
	buffer_to_base64(&file, &text);
	if (text.failed)
		buffer_deinit(&text);
	return text.data;
}
