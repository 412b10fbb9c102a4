// Work on many items at once, any of which may hang in the kernel. A few threads work at a time.
// One that is blocked makes way for another, and is in the end left behind.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct crew;

struct crew_plan {
	void (*work)(void *item); // On a thread that has all signals blocked.
	void (*drop)(void *item); // Frees one that nobody is going to take.
	// An item is given up once it has taken this long, and no thread is getting anywhere.
	int64_t patience_ms;
};

// Returns NULL with errno set.
struct crew *crew_create(struct crew_plan plan);
// Accepts NULL. It waits for nothing: items that have not been taken are dropped, now or later.
void crew_destroy(struct crew *crew);

// Takes the item, which must refer to nothing that could end before it does. Returns false if it is
// NULL, or memory ran out.
bool crew_add(struct crew *crew, void *item, void *tag);

struct crew_result {
	void *item; // The caller's again; or NULL if it was given up.
	void *tag;
};

// Readable when crew_next() should be called.
int crew_fd(const struct crew *crew);
// Returns false if there is no result yet.
bool crew_next(struct crew *crew, struct crew_result *ret);
// Returns false if there will be no more.
bool crew_wait(struct crew *crew, struct crew_result *ret);
bool crew_is_idle(const struct crew *crew);
