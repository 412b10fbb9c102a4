// Small macros that every part uses, the code inside the target included.
#pragma once

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define ALIGN_DOWN(value, power_of_two) ((value) & ~((__typeof__(value))(power_of_two)-1))
#define ALIGN_UP(value, power_of_two) ALIGN_DOWN((value) + (power_of_two)-1, power_of_two)
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define FOR_EACH(item, array, count)                                                         \
	for (__typeof__((array)[0]) *(item) = (array); (item) && (item) < (array) + (count); \
	     (item)++)

#define NS_PER_US 1000LL
#define NS_PER_MS 1000000LL
#define NS_PER_S 1000000000LL
