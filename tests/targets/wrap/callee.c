#include "callee.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>

long variable = 7;

long way(long so_far)
{
	return so_far * 10 + 9;
}

long old_edition(long so_far), new_edition(long so_far);
__asm__(".symver old_edition, edition@OLD");
__asm__(".symver new_edition, edition@@NEW");

long old_edition(long so_far)
{
	return so_far * 10 + 7;
}

long new_edition(long so_far)
{
	return so_far * 10 + 8;
}

long add_longs(int count, ...)
{
	va_list list;
	va_start(list, count);
	long sum = 0;
	while (count--)
		sum += va_arg(list, long);
	va_end(list);
	return sum;
}

double add_doubles(int count, ...)
{
	va_list list;
	va_start(list, count);
	double sum = 0;
	while (count--)
		sum += va_arg(list, double);
	va_end(list);
	return sum;
}

struct big reverse(struct big big)
{
	struct big result;
	for (int i = 0; i < 100; i++)
		result.words[i] = big.words[99 - i];
	return result;
}

struct pair swap_pair(struct pair pair)
{
	return (struct pair){ pair.second, pair.first };
}

long double halve(long double value)
{
	return value / 2;
}

__attribute__((target("avx"))) avx_vector add_avx(avx_vector left, avx_vector right)
{
	return left + right;
}

__attribute__((target("avx512f"))) avx512_vector add_avx512(avx512_vector left, avx512_vector right)
{
	return left + right;
}

int swap_errno(int value)
{
	int found = errno;
	errno = value;
	return found;
}

void call_back(void (*function)(void))
{
	function();
	__asm__ volatile(""); // No tail call.
}

void *open_for_me(const char *name)
{
	return dlopen(name, RTLD_NOW);
}
