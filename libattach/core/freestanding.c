// The string routines of the helper and the agent. These private copies keep our code out of
// whatever the program or a tool has put in place of libc's. The engine does not link them.
#include <stddef.h>
#include <stdint.h>

void *memcpy(void *restrict to, const void *restrict from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *left, const void *right, size_t size);
size_t strlen(const char *text);
int strncmp(const char *left, const char *right, size_t size);
int strcmp(const char *left, const char *right);

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
	char *out = to;
	const char *in = from;
	// The last piece may overlap the one before.
	if (size >= 16) {
		for (size_t i = 0; i + 16 < size; i += 16)
			__builtin_memcpy(out + i, in + i, 16);
		__builtin_memcpy(out + size - 16, in + size - 16, 16);
	} else if (size >= 4) {
		for (size_t i = 0; i + 4 < size; i += 4)
			__builtin_memcpy(out + i, in + i, 4);
		__builtin_memcpy(out + size - 4, in + size - 4, 4);
	} else {
		for (size_t i = 0; i < size; i++)
			out[i] = in[i];
	}
	return to;
}

void *memset(void *to, int byte, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((char *)to)[i] = (char)byte;
	return to;
}

int memcmp(const void *left, const void *right, size_t size)
{
	const unsigned char *a = left, *b = right;
	for (size_t i = 0; i < size; i++)
		if (a[i] != b[i])
			return a[i] - b[i];
	return 0;
}

size_t strlen(const char *text)
{
	// An aligned word lies in one page, so all of it can be read. Bytes before the text are
	// set.
	typedef uint64_t __attribute__((may_alias)) word;
	const word ones = 0x0101010101010101, *at = (const word *)((uintptr_t)text & ~(uintptr_t)7);
	word bytes = *at | ((1ULL << (uintptr_t)text % 8 * 8) - 1), zeros;
	while (!(zeros = (bytes - ones) & ~bytes & ones << 7))
		bytes = *++at;
	return (size_t)((const char *)at + __builtin_ctzll(zeros) / 8 - text);
}

int strncmp(const char *left, const char *right, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (left[i] != right[i] || !left[i])
			return (unsigned char)left[i] - (unsigned char)right[i];
	return 0;
}

int strcmp(const char *left, const char *right)
{
	return strncmp(left, right, (size_t)-1);
}
