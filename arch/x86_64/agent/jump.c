#include <string.h>

#include "arch/agent.h"
#include "proto/macros.h"

#define RET 0xc3
#define JMP_REL32 0xe9

// Functions start on such a boundary, and a CPU fetches such a block as a whole.
#define FETCH_BLOCK 16

struct instruction {
	size_t size;
	const char *bytes;
};

// What compilers put in an empty function. The last is the prefix of `rep ret`; a jump ignores it.
static const struct instruction fillers[] = {
	{ 4, "\xf3\x0f\x1e\xfa" }, // endbr64
	{ 1, "\x55" },		   // push %rbp
	{ 3, "\x48\x89\xe5" },	   // mov %rsp,%rbp
	{ 1, "\x5d" },		   // pop %rbp
	{ 1, "\x90" },		   // nop
	{ 1, "\xf3" },
};

static size_t filler_size(const unsigned char *code)
{
	FOR_EACH (filler, fillers, ARRAY_SIZE(fillers))
		if (memcmp(code, filler->bytes, filler->size) == 0)
			return filler->size;
	return 0;
}

// Padding is int3 or any form of nop.
static size_t padding_size(const unsigned char *code)
{
	size_t prefixes = 0;
	while (prefixes < FETCH_BLOCK && (code[prefixes] == 0x66 || code[prefixes] == 0x2e))
		prefixes++;
	code += prefixes;
	if (code[0] == 0x90 || code[0] == 0xcc)
		return prefixes + 1;
	if (code[0] != 0x0f || code[1] != 0x1f)
		return 0;
	static const size_t displacement[] = { 0, 1, 4, 0 };
	return prefixes + 3 + ((code[2] & 7) == 4) + displacement[code[2] >> 6];
}

unsigned char *arch_find_return(unsigned char *function)
{
	unsigned char *block_end = (unsigned char *)ALIGN_UP((uintptr_t)function + 1, FETCH_BLOCK);
	unsigned char *site = function;
	while (site < block_end && filler_size(site))
		site += filler_size(site);
	if (site + ARCH_JUMP_SIZE > block_end || *site != RET)
		return NULL;
	for (unsigned char *at = site + 1; at < site + ARCH_JUMP_SIZE; at += padding_size(at))
		if (!padding_size(at))
			return NULL;
	return site;
}

unsigned char *arch_find_call_number(unsigned char *function, uint32_t number)
{
	unsigned char code[] = { 0xb8, 0, 0, 0, 0, 0x0f, 0x05 }; // mov $number,%eax; syscall
	memcpy(code + 1, &number, sizeof(number));
	unsigned char *site = function ? function + filler_size(function) : NULL;
	return site && (uintptr_t)site % FETCH_BLOCK + sizeof(uint64_t) <= FETCH_BLOCK &&
			       memcmp(site, code, sizeof(code)) == 0
		       ? site
		       : NULL;
}

bool arch_encode_jump(const void *from, const void *to, unsigned char ret[ARCH_JUMP_SIZE])
{
	int64_t distance = (intptr_t)to - ((intptr_t)from + ARCH_JUMP_SIZE);
	int32_t near = (int32_t)distance;
	ret[0] = JMP_REL32;
	memcpy(ret + 1, &near, sizeof(near));
	return near == distance;
}

void arch_encode_far_jump(const void *to, unsigned char ret[ARCH_FAR_JUMP_SIZE])
{
	static const unsigned char jump_through_next_word[] = { 0xff, 0x25, 0, 0, 0, 0 };
	memcpy(ret, jump_through_next_word, sizeof(jump_through_next_word));
	memcpy(ret + sizeof(jump_through_next_word), &to, sizeof(to));
}
