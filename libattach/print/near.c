#include "libattach/print/near.h"

#include <ctype.h>
#include <string.h>

#include "proto/macros.h"

#define MAX_LENGTH 128
#define FAR SIZE_MAX

static bool alike(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// Letters to add, drop, change or swap.
static size_t edit_distance(const char *a, const char *b)
{
	size_t a_length = strlen(a), b_length = strlen(b), most = LESSER(a_length / 4 + 1, 3);
	if (b_length >= MAX_LENGTH || a_length > b_length + most || b_length > a_length + most)
		return FAR;
	size_t rows[3][MAX_LENGTH] = { 0 };
	for (size_t i = 0; i <= a_length; i++) {
		size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *before = rows[(i + 1) % 3];
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				row[j] = i + j;
				continue;
			}
			row[j] = LESSER(LESSER(above[j], row[j - 1]) + 1,
					above[j - 1] + !alike(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) &&
			    alike(a[i - 2], b[j - 1]))
				row[j] = LESSER(row[j], before[j - 2] + 1);
		}
	}
	size_t distance = rows[a_length % 3][b_length];
	return distance <= most && distance < a_length ? distance : FAR;
}

static const char *last_part(const char *name)
{
	const char *colon = strrchr(name, ':');
	return colon ? colon + 1 : name;
}

// A name in another scope is a little further off than one in the right scope.
static size_t distance_between(const char *wanted, const char *name)
{
	size_t whole = edit_distance(wanted, name);
	if (whole != FAR)
		return whole * 2;
	bool scoped = last_part(name) != name || last_part(wanted) != wanted;
	size_t last = scoped ? edit_distance(last_part(wanted), last_part(name)) : FAR;
	if (last == 0)
		return strcmp(last_part(wanted), last_part(name)) == 0 ? 1 : 2;
	return last == FAR ? FAR : last * 2 + 1;
}

void near_offer(struct near *near, const char *name)
{
	size_t distance = distance_between(near->wanted, name), at = 0;
	// Such as "vtable for Cart" is not what anyone meant.
	if (distance == FAR || strstr(name, " for ") ||
	    (near->count && distance > near->best->distance + 1))
		return;
	while (near->count && near->best[near->count - 1].distance > distance + 1)
		near->count--;
	FOR_EACH (each, near->best, near->count) {
		if (strcmp(each->name, name) == 0)
			return;
		at += each->distance <= distance;
	}
	if (at == NEAR_COUNT)
		return;
	near->count = LESSER(near->count + 1, NEAR_COUNT);
	memmove(near->best + at + 1, near->best + at, (near->count - at - 1) * sizeof(*near->best));
	near->best[at] =
		(struct near_name){ printing_format(near->printing, "%s", name), distance };
}

const char *near_advice(const struct near *near, const char *otherwise)
{
	const char *advice = "did you mean";
	for (size_t i = 0; i < near->count; i++) {
		bool last = i + 1 == near->count;
		advice = printing_format(near->printing, "%s%s %s%s", advice,
					 !i	? ""
					 : last ? " or"
						: ",",
					 near->best[i].name, last ? "?" : "");
	}
	return near->count ? advice : otherwise;
}
