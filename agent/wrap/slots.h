// Pointing the libraries' slots at the chains that the wraps call for, and back. This needs the
// loader's lock.
#pragma once

#include "agent/base/pattern.h"
#include "agent/loader/libraries.h"

#define MAX_LAZY_SLOTS 256

// The slots that we have bound. The loader may have been binding one just then, and write over us.
struct lazy_slots {
	_Atomic size_t count; // It goes on past the limit.
	struct {
		void **slot, *function;
	} each[MAX_LAZY_SLOTS];
};

// This one needs no lock.
bool slots_may_be_overwritten(void);

// These two take a slot whatever it holds, so another wrapping library's work stays behind ours.
void slots_wrap_library(struct library *library);
void slots_wrap(const char *functions);

// These take only a slot that is lazy, or has the loader's value or one that we have wrapped. One
// that someone else has taken from us may lead to us still, and we would see each call twice.
void slots_update(const struct pattern_sieve *sieve);
void slots_retry_unresolved(void);

void slots_forget(struct library *library);
