// What we say on stderr, and how we exit.
#pragma once

#include "proto/json.h"

enum exit_status {
	EXIT_DONE,
	EXIT_FAILED,
	EXIT_USAGE,
	EXIT_SOME_FAILED, // Of several targets.
};

// Those of other programs, as a shell has them.
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNALLED 128

// One line, whatever the arguments hold.
__attribute__((format(printf, 1, 2))) void message(const char *format, ...);
#define FAIL(status, ...) (message(__VA_ARGS__), (status))

// Reports a reply that is a failure.
enum exit_status message_failure(struct json_object *reply);

// For where nothing is left to undo: the target looks after itself when we die.
_Noreturn void message_out_of_memory(void);
// Zeroed memory, or that exit.
void *allocate(size_t size);
