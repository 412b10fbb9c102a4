#include "proto/ranges.h"

#include <stdio.h>
#include <stdlib.h>

#include "proto/macros.h"

#define MAX_RANGE_TEXT sizeof(",2147483647-2147483647")

void ranges_deinit(struct ranges *set)
{
	free(set->each);
	*set = (struct ranges){ 0 };
}

static int compare_firsts(const void *a, const void *b)
{
	const struct range *left = a, *right = b;
	return COMPARE(left->first, right->first);
}

void ranges_tidy(struct ranges *set)
{
	if (!set->untidy)
		return;
	qsort(set->each, set->count, sizeof(struct range), compare_firsts);
	struct range *kept = set->each;
	FOR_EACH (range, set->each, set->count) {
		if (range->first <= kept->last + 1)
			kept->last = GREATER(kept->last, range->last);
		else
			*++kept = *range;
	}
	set->count = (uint32_t)(kept - set->each) + 1;
	set->untidy = false;
}

// Tidying only when full keeps both time and memory in proportion to the set.
static bool make_room(struct ranges *set)
{
	if (set->count < set->capacity)
		return true;
	ranges_tidy(set);
	if (set->count < set->capacity / 2)
		return true;
	uint32_t capacity = GREATER(2 * set->capacity, 1);
	struct range *each = reallocarray(set->each, capacity, sizeof(*each));
	set->failed |= !each;
	if (each) {
		set->each = each;
		set->capacity = capacity;
	}
	return each;
}

void ranges_add(struct ranges *set, uint32_t first, uint32_t last)
{
	if (!make_room(set) || !set->each)
		return;
	struct range *latest = set->count ? &set->each[set->count - 1] : NULL;
	if (latest && first >= latest->first && first <= latest->last + 1) {
		latest->last = GREATER(latest->last, last);
		return;
	}
	set->untidy |= latest && first < latest->first;
	set->each[set->count++] = (struct range){ first, last };
}

void ranges_add_all(struct ranges *set, const struct ranges *more)
{
	set->failed |= more->failed;
	FOR_EACH (range, more->each, more->count)
		ranges_add(set, range->first, range->last);
}

static bool take_number(const char **text, uint32_t *ret)
{
	const char *start = *text;
	uint64_t number = 0;
	for (; **text >= '0' && **text <= '9' && number <= RANGES_MAX; ++*text)
		number = 10 * number + (uint64_t)(**text - '0');
	*ret = (uint32_t)number;
	return *text > start && number <= RANGES_MAX;
}

bool ranges_parse(struct ranges *set, const char *text)
{
	for (const char *at = text; *at;) {
		uint32_t first, last;
		if ((at > text && *at++ != ',') || !take_number(&at, &first))
			return false;
		last = first;
		if (*at == '-') {
			at++;
			if (!take_number(&at, &last) || last < first)
				return false;
		}
		ranges_add(set, first, last);
	}
	return true;
}

uint32_t ranges_size(struct ranges *set)
{
	ranges_tidy(set);
	uint32_t size = 0;
	FOR_EACH (range, set->each, set->count)
		size += range->last - range->first + 1;
	return size;
}

uint32_t ranges_end(struct ranges *set)
{
	ranges_tidy(set);
	return set->count ? set->each[set->count - 1].last + 1 : 0;
}

// The index of the first range that ends at the number or later.
static uint32_t first_to_reach(const struct ranges *set, int64_t number)
{
	uint32_t low = 0;
	for (uint32_t high = set->count; low < high;) {
		uint32_t middle = (low + high) / 2;
		if (set->each[middle].last < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool ranges_contain(struct ranges *set, int64_t number)
{
	ranges_tidy(set);
	uint32_t at = first_to_reach(set, number);
	return at < set->count && set->each[at].first <= number;
}

// Cuts `a` into what is in `b` and what is not, and returns one of the two.
static struct ranges split(struct ranges *a, struct ranges *b, bool inside)
{
	struct ranges part = { .failed = a->failed || b->failed };
	ranges_tidy(a);
	ranges_tidy(b);
	FOR_EACH (range, a->each, a->count) {
		uint32_t next = range->first;
		for (uint32_t at = first_to_reach(b, next);
		     at < b->count && b->each[at].first <= range->last; at++) {
			const struct range *other = &b->each[at];
			if (inside)
				ranges_add(&part, GREATER(next, other->first),
					   LESSER(range->last, other->last));
			else if (next < other->first)
				ranges_add(&part, next, other->first - 1);
			next = other->last + 1;
		}
		if (!inside && next <= range->last)
			ranges_add(&part, next, range->last);
	}
	return part;
}

struct ranges ranges_common(struct ranges *a, struct ranges *b)
{
	return split(a, b, true);
}

struct ranges ranges_without(struct ranges *a, struct ranges *b)
{
	return split(a, b, false);
}

char *ranges_text(struct ranges *set)
{
	ranges_tidy(set);
	char *text = set->failed ? NULL : malloc(set->count * MAX_RANGE_TEXT + 1), *at = text;
	if (!text)
		return NULL;
	*at = '\0';
	FOR_EACH (range, set->each, set->count)
		at += snprintf(at, MAX_RANGE_TEXT, range->first == range->last ? "%s%u" : "%s%u-%u",
			       at == text ? "" : ",", range->first, range->last);
	return text;
}
