// A profile: stacks of frames, each with labels and a value of each type. Texts, frames and stacks
// are stored once, so its size follows the number of distinct stacks.
//
// No call here fails by itself. A failure becomes the profile's `fault`; check that once, at the
// end.
#pragma once

#include "profile/intern.h"

#define PROFILE_MAX_TYPES 16
#define PROFILE_MAX_LABELS 32
#define PROFILE_MAX_DEPTH 16384

// The outermost frame of a stack that could not be unwound to its root.
#define PROFILE_TRUNCATED "[truncated]"
// In a difference, the base's stacks have this label and negated values, as pprof has it.
#define PROFILE_BASE_LABEL "pprof::base"
// A type that only snapshots have: the change in live bytes since the one before.
#define PROFILE_GROWTH "growth"

// These three hold numbers of texts, where 0 is "".
struct profile_type {
	uint32_t name, unit; // Views know the units "count", "bytes" and "nanoseconds".
};

struct profile_frame {
	uint32_t function, library, file;
	uint32_t line; // A plain number, or 0.
};

struct profile_label {
	uint32_t key, value;
};

struct profile_sample {
	size_t depth;
	const uint32_t *frames; // Innermost first.
	size_t label_count;
	const struct profile_label *labels;
	const int64_t *values; // One of each type.
};

struct profile {
	size_t type_count;
	struct profile_type types[PROFILE_MAX_TYPES];
	size_t shown;	// The type that views show,
	bool is_chosen; // and whether the user has asked for it.

	int64_t time_ns;     // When it began, by the calendar; or 0.
	int64_t duration_ns; // Or 0.
	int64_t period;	     // How much of the shown type one sample stands for; or 0.
	int64_t lost;	     // Samples that were taken, but are not here.
	struct intern notes; // What a reader should know, such as what it cannot see.
	const char *fault;

	struct intern texts, frames, stacks;
	int64_t *values;
	size_t stride, capacity;
	int64_t magnitudes[PROFILE_MAX_TYPES]; // These are bounded, so no sum of values overflows.
	uint32_t key[1 + 2 * PROFILE_MAX_LABELS + PROFILE_MAX_DEPTH]; // Room to build a stack in.
};

// Returns NULL if out of memory.
struct profile *profile_create(void);
// One with the same types, times and notes, but no samples.
struct profile *profile_create_like(const struct profile *model);
void profile_destroy(struct profile *profile);

static inline void profile_release(struct profile **profile)
{
	profile_destroy(*profile);
}
#define AUTO_PROFILE __attribute__((cleanup(profile_release)))

// All types come before the first sample.
void profile_add_type(struct profile *profile, const char *name, const char *unit);
// Returns `type_count` if there is none.
size_t profile_find_type(const struct profile *profile, const char *name);
void profile_choose_type(struct profile *profile, size_t type);
void profile_remove_type(struct profile *profile, size_t type);

// NULL is "".
uint32_t profile_add_text(struct profile *profile, const char *text);
uint32_t profile_add_bytes(struct profile *profile, const char *text, size_t size);
uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame);
// One that has only a name, such as PROFILE_TRUNCATED.
uint32_t profile_add_named_frame(struct profile *profile, const char *function);
struct profile_label profile_make_label(struct profile *profile, const char *key,
					const char *value);
// Each is kept once.
void profile_add_note(struct profile *profile, const char *note);
void profile_add_lost(struct profile *profile, int64_t count);

// Adds to the values of the sample that has those frames and labels. One that is too deep is kept
// as truncated.
void profile_add(struct profile *profile, const struct profile_sample *sample);

// Forgets the samples and the count of lost ones. Texts and frames keep their numbers.
void profile_clear(struct profile *profile);

static inline const char *profile_text(const struct profile *profile, uint32_t text)
{
	return intern_data(&profile->texts, text);
}

static inline const struct profile_frame *profile_frame(const struct profile *profile,
							uint32_t frame)
{
	return intern_data(&profile->frames, frame);
}

static inline const char *profile_function(const struct profile *profile, uint32_t frame)
{
	return profile_text(profile, profile_frame(profile, frame)->function);
}

// Its values are valid until the next profile_add().
struct profile_sample profile_sample(const struct profile *profile, uint32_t index);

#define FOR_EACH_SAMPLE(sample, profile)                                                      \
	for (uint32_t sample##_index = 0; sample##_index < (profile)->stacks.count;           \
	     sample##_index++)                                                                \
		for (struct profile_sample(sample) = profile_sample(profile, sample##_index), \
			    *sample##_once = &(sample);                                       \
		     sample##_once; sample##_once = NULL)

bool profile_sample_is_base(const struct profile *profile, const struct profile_sample *sample);
bool profile_is_difference(const struct profile *profile);

// Of one type, without a difference's base.
struct profile_totals {
	int64_t all, truncated;
};
struct profile_totals profile_totals(const struct profile *profile, size_t type);
