// What a futex stands for: which of glibc's locks, and who holds it.
#pragma once

#include "libattach/stacks/survey.h"

void describe_futex(struct survey *survey, const struct capture *capture,
		    const struct latt_stack *stack, struct latt_wait *wait);

// Whether one of the innermost frames, as far as they are in one library, has that in its name.
bool stack_is_in(const struct latt_stack *stack, const char *part_of_name);
