// What callee.c offers to be wrapped.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// Each function that a call passes appends its digit, and this one a 9.
long way(long so_far);

typedef double avx_vector __attribute__((vector_size(32)));
typedef double avx512_vector __attribute__((vector_size(64)));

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
__attribute__((target("avx"))) avx_vector add_avx(avx_vector left, avx_vector right);
__attribute__((target("avx512f"))) avx512_vector add_avx512(avx512_vector left,
							    avx512_vector right);
// Returns errno as it finds it, and sets it.
int swap_errno(int value);
void call_back(void (*function)(void));
// It ends in a jump to dlopen().
void *open_for_me(const char *name);

extern long variable;

#ifdef __cplusplus
}
#endif
