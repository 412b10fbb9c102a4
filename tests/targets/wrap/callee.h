// What callee.c offers to be wrapped.
#pragma once

#include <immintrin.h>

#ifdef __cplusplus
extern "C" {
#endif

// Each function that a call passes appends its digit, and this one a 9.
long way(long so_far);

struct big {
	long words[100];
};

struct pair {
	long first, second;
};

long add_longs(int count, ...);
double add_doubles(int count, ...);
struct big reverse(struct big big);
struct pair swap_pair(struct pair pair);
long double halve(long double value);
__attribute__((target("avx"))) __m256d add_avx(__m256d left, __m256d right);
__attribute__((target("avx512f"))) __m512d add_avx512(__m512d left, __m512d right);
// Returns errno as it finds it, and sets it.
int swap_errno(int value);
void call_back(void (*function)(void));
// It ends in a jump to dlopen().
void *open_for_me(const char *name);

extern long variable;

#ifdef __cplusplus
}
#endif
