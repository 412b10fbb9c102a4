// Where Go's stacks end, which its unwind rules do not say.
#pragma once

#include <stdbool.h>

// Whether Go's runtime begins a stack in that function, or goes over to one. What the rules lead to
// from there is not a caller. `function` may be NULL.
bool go_is_stack_root(const char *function);
