#include "profile/profile.h"

#include <stdlib.h>
#include <string.h>

#include "proto/macros.h"

#define MAX_MAGNITUDE (INT64_MAX / 2)
#define NO_MEMORY "out of memory"
#define WORDS_PER_LABEL (sizeof(struct profile_label) / sizeof(uint32_t))

// After a failure it gives 0, which is always there.
static uint32_t add_to(struct profile *profile, struct intern *table, const void *data, size_t size)
{
	uint32_t id = intern_add(table, data, size);
	if (id == INTERN_NONE)
		profile->fault = NO_MEMORY;
	return id == INTERN_NONE ? 0 : id;
}

struct profile *profile_create(void)
{
	struct profile *profile = calloc(1, sizeof(*profile));
	if (!profile)
		return NULL;
	profile_add_text(profile, "");
	profile_add_named_frame(profile, PROFILE_TRUNCATED);
	if (!profile->fault)
		return profile;
	profile_destroy(profile);
	return NULL;
}

struct profile *profile_create_like(const struct profile *model)
{
	struct profile *profile = profile_create();
	if (!profile)
		return NULL;
	FOR_EACH (type, model->types, model->type_count)
		profile_add_type(profile, profile_text(model, type->name),
				 profile_text(model, type->unit));
	for (uint32_t note = 0; note < model->notes.count; note++)
		profile_add_note(profile, intern_data(&model->notes, note));
	profile->shown = model->shown;
	profile->is_chosen = model->is_chosen;
	profile->time_ns = model->time_ns;
	profile->duration_ns = model->duration_ns;
	profile->period = model->period;
	return profile;
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	intern_deinit(&profile->notes);
	intern_deinit(&profile->texts);
	intern_deinit(&profile->frames);
	intern_deinit(&profile->stacks);
	free(profile->values);
	free(profile);
}

void profile_add_type(struct profile *profile, const char *name, const char *unit)
{
	if (profile->type_count == PROFILE_MAX_TYPES) {
		profile->fault = "it has more than 16 types of value";
		return;
	}
	profile->types[profile->type_count++] =
		(struct profile_type){ profile_add_text(profile, name),
				       profile_add_text(profile, unit) };
	profile->stride = profile->type_count;
}

size_t profile_find_type(const struct profile *profile, const char *name)
{
	size_t type = 0;
	while (type < profile->type_count &&
	       strcmp(profile_text(profile, profile->types[type].name), name) != 0)
		type++;
	return type;
}

void profile_choose_type(struct profile *profile, size_t type)
{
	if (type != profile->shown)
		profile->period = 0;
	profile->shown = type;
	profile->is_chosen = true;
}

#define REMOVE_AT(array, index, left) \
	memmove(&(array)[index], &(array)[(index) + 1], ((left) - (index)) * sizeof(*(array)))

void profile_remove_type(struct profile *profile, size_t type)
{
	size_t left = --profile->type_count;
	REMOVE_AT(profile->types, type, left);
	REMOVE_AT(profile->magnitudes, type, left);
	for (size_t stack = 0; stack < profile->stacks.count; stack++)
		REMOVE_AT(profile->values + stack * profile->stride, type, left);
	if (profile->shown == type)
		profile->period = 0;
	if (profile->shown >= type && profile->shown)
		profile->shown--;
}

uint32_t profile_add_bytes(struct profile *profile, const char *text, size_t size)
{
	return add_to(profile, &profile->texts, text, size);
}

uint32_t profile_add_text(struct profile *profile, const char *text)
{
	return text ? profile_add_bytes(profile, text, strlen(text)) : 0;
}

uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame)
{
	return add_to(profile, &profile->frames, &frame, sizeof(frame));
}

uint32_t profile_add_named_frame(struct profile *profile, const char *function)
{
	return profile_add_frame(profile,
				 (struct profile_frame){ profile_add_text(profile, function) });
}

struct profile_label profile_make_label(struct profile *profile, const char *key, const char *value)
{
	return (struct profile_label){ profile_add_text(profile, key),
				       profile_add_text(profile, value) };
}

void profile_add_note(struct profile *profile, const char *note)
{
	add_to(profile, &profile->notes, note, strlen(note));
}

void profile_add_lost(struct profile *profile, int64_t count)
{
	if (count > 0)
		profile->lost += LESSER(count, MAX_MAGNITUDE - profile->lost);
}

static bool has_room_for(struct profile *profile, const int64_t *values)
{
	for (size_t type = 0; type < profile->type_count; type++) {
		int64_t room = MAX_MAGNITUDE - profile->magnitudes[type];
		if (values[type] > room || values[type] < -room) {
			profile->fault = "its values add up to more than 62 bits";
			return false;
		}
		profile->magnitudes[type] += labs(values[type]);
	}
	if (profile->stacks.count < profile->capacity)
		return true;
	size_t capacity = 2 * profile->capacity + 16;
	int64_t *grown =
		reallocarray(profile->values, capacity * profile->stride + 1, sizeof(*grown));
	if (!grown) {
		profile->fault = NO_MEMORY;
		return false;
	}
	profile->values = grown;
	profile->capacity = capacity;
	return true;
}

// A stack is stored as the number of its labels, those, and its frames.
void profile_add(struct profile *profile, const struct profile_sample *sample)
{
	if (profile->fault || !has_room_for(profile, sample->values))
		return;
	uint32_t *key = profile->key, *end = key;
	*end++ = (uint32_t)LESSER(sample->label_count, PROFILE_MAX_LABELS);
	FOR_EACH (label, sample->labels, key[0])
		end = mempcpy(end, label, sizeof(*label));
	if (sample->depth)
		end = mempcpy(end, sample->frames,
			      LESSER(sample->depth, PROFILE_MAX_DEPTH) * sizeof(*end));
	if (sample->depth > PROFILE_MAX_DEPTH)
		end[-1] = profile_add_named_frame(profile, PROFILE_TRUNCATED);

	uint32_t known = profile->stacks.count;
	uint32_t stack = add_to(profile, &profile->stacks, key, (size_t)(end - key) * sizeof(*key));
	int64_t *values = profile->values + stack * profile->stride;
	for (size_t type = 0; type < profile->type_count && !profile->fault; type++)
		values[type] = (stack < known ? values[type] : 0) + sample->values[type];
}

void profile_clear(struct profile *profile)
{
	intern_deinit(&profile->stacks);
	memset(profile->magnitudes, 0, sizeof(profile->magnitudes));
	profile->lost = 0;
}

struct profile_sample profile_sample(const struct profile *profile, uint32_t index)
{
	const uint32_t *key = intern_data(&profile->stacks, index);
	size_t head = 1 + key[0] * WORDS_PER_LABEL;
	return (struct profile_sample){
		.depth = intern_size(&profile->stacks, index) / sizeof(*key) - head,
		.frames = key + head,
		.label_count = key[0],
		.labels = (const struct profile_label *)(key + 1),
		.values = profile->values + index * profile->stride,
	};
}

static bool is_truncated(const struct profile *profile, const struct profile_sample *sample)
{
	return sample->depth && strcmp(profile_function(profile, sample->frames[sample->depth - 1]),
				       PROFILE_TRUNCATED) == 0;
}

bool profile_sample_is_base(const struct profile *profile, const struct profile_sample *sample)
{
	FOR_EACH (label, sample->labels, sample->label_count)
		if (strcmp(profile_text(profile, label->key), PROFILE_BASE_LABEL) == 0)
			return true;
	return false;
}

bool profile_is_difference(const struct profile *profile)
{
	FOR_EACH_SAMPLE (sample, profile)
		if (profile_sample_is_base(profile, &sample))
			return true;
	return false;
}

struct profile_totals profile_totals(const struct profile *profile, size_t type)
{
	struct profile_totals totals = { 0 };
	FOR_EACH_SAMPLE (sample, profile) {
		int64_t value = profile_sample_is_base(profile, &sample) ? 0 : sample.values[type];
		totals.all += value;
		totals.truncated += is_truncated(profile, &sample) ? value : 0;
	}
	return totals;
}
