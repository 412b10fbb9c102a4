// Memory that outlasts a detach and a fork, for what a thread or the loader may still point at. It
// is reused, and never given back. All of this needs the loader's lock.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Zeroed. Returns NULL if there is no memory.
void *lasting_allocate(size_t size);
// It accepts NULL.
void lasting_release(void *memory, size_t size);
bool lasting_holds(const void *address);

// The one copy of that text, which is valid for good. NULL for NULL, or if there is no memory.
const char *lasting_text(const char *text);
