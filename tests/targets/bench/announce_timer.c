// Answers "bare N" and "told N" with the picoseconds that taking an object from a free list and
// putting it back took, without and with announcing both.
#include <lateattach/announce.h>
#include <stdbool.h>
#include <string.h>

#include "clock.h"
#include "target.h"

LATT_ANNOUNCER(timed, "bench.timed", "", 1);

static struct object {
	struct object *next;
} only, *volatile spare = &only;

__attribute__((always_inline)) static inline long time_pairs(long count, bool told)
{
	long start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	for (long i = 0; i < count; i++) {
		struct object *object = spare;
		CHECK(object);
		spare = object->next;
		if (told) {
			latt_announce_create(&timed, (uint64_t)object, "object", NULL);
			latt_announce_destroy(&timed, (uint64_t)object);
		}
		object->next = spare;
		spare = object;
	}
	return (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * 1000 / count;
}

int main(void)
{
	target_begin();
	latt_announce_start(&timed, NULL, NULL);
	puts("ready");
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		long count = strtol(line + strlen("bare"), NULL, 10);
		CHECK(count > 0);
		printf("%ld\n", *line == 't' ? time_pairs(count, true) : time_pairs(count, false));
	}
}
