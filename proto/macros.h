// Small macros that every part uses, the code inside the target included.
#pragma once

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define ALIGN_DOWN(value, power_of_two) ((value) & ~((__typeof__(value))(power_of_two)-1))
#define ALIGN_UP(value, power_of_two) ALIGN_DOWN((value) + (power_of_two)-1, power_of_two)
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define FOR_EACH(item, array, count)                                                         \
	for (__typeof__((array)[0]) *(item) = (array); (item) && (item) < (array) + (count); \
	     (item)++)

// Each operand is evaluated once: it may be a clock, or memory that another thread writes.
#define LESSER(a, b) CHOOSE(a, <, b, __COUNTER__)
#define GREATER(a, b) CHOOSE(a, >, b, __COUNTER__)
#define CHOOSE(a, relation, b, unique) CHOOSE_AS(a, relation, b, unique)
#define CHOOSE_AS(a, relation, b, unique)                                                   \
	({                                                                                  \
		__typeof__(1 ? (a) : (b)) first_##unique = (a), second_##unique = (b);      \
		first_##unique relation second_##unique ? first_##unique : second_##unique; \
	})

// An array of pointers that the linker gathers from several files, at __start_NAME.
#define GATHERED_ADD(name, type, pointer) \
	static const type *const name##_entry __attribute__((used, section(#name))) = (pointer)
#define GATHERED_DECLARE(name, type)                                                     \
	__attribute__((visibility("hidden"))) extern const type *const __start_##name[], \
		*const __stop_##name[]
#define GATHERED_COUNT(name) ((size_t)(__stop_##name - __start_##name))

#define NS_PER_US 1000LL
#define NS_PER_MS 1000000LL
#define NS_PER_S 1000000000LL
