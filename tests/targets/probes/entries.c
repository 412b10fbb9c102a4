// To be built with patchable entries. No call among these goes through an import slot.
#include <setjmp.h>

// Keeps the compiler from seeing through a call, or making a copy of the function for it.
#define CALL(function, ...) (*(__typeof__(&(function)) volatile[]){ function })(__VA_ARGS__)

static long inner(long a, long b, double c)
{
	return a * b + (long)c;
}

int outer(void)
{
	return CALL(inner, 6, 7, 8.5) == 50;
}

static void jumps(jmp_buf back)
{
	longjmp(back, 1);
}

int escapes(void)
{
	jmp_buf back;
	if (!setjmp(back))
		CALL(jumps, back);
	return 1;
}

__attribute__((patchable_function_entry(0))) int plain(void)
{
	return 1;
}
