// A jump takes five bytes, and a probe's nop has one. So only that one becomes the jump's opcode,
// and the four that follow, which stay the instructions that they are, serve as its distance too.
// This is known as instruction punning.
#include <string.h>

#include "arch/agent.h"
#include "arch/probes.h"
#include "lengths.h"
#include "proto/macros.h"

#define NOP 0x90
#define INT3 0xcc
#define CALL_REL32 0xe8
#define JMP_REL32 0xe9

// Where the branch whose distance is at `offset` would lead, if the code held `bytes`.
static uint64_t target(const unsigned char *code, const unsigned char *bytes, size_t offset)
{
	int32_t distance;
	memcpy(&distance, bytes + offset, sizeof(distance));
	return (uint64_t)code + offset + sizeof(distance) + (uint64_t)distance;
}

static bool finish(const unsigned char *code, const unsigned char *bytes, pun_has_room *has_room,
		   struct pun *pun)
{
	uint64_t pad = target(code, bytes, 1);
	if (!has_room(pad))
		return false;
	pun->steps[pun->step_count++] = (struct pun_step){ 0, JMP_REL32, pad };
	return true;
}

// A bit for each byte of the jump's distance at which an instruction may begin.
static unsigned int instruction_starts(const unsigned char *code)
{
	unsigned char bytes[PUN_MAX_SPAN + MAX_BYTES_EXAMINED] = { 0 };
	memcpy(bytes, code, PUN_MAX_SPAN);
	unsigned int starts = 0;
	for (size_t at = 1, length; at < ARCH_JUMP_SIZE; at += length) {
		length = instruction_length(bytes + at);
		if (!length)
			return starts | ((1U << ARCH_JUMP_SIZE) - (1U << at));
		starts |= 1U << at;
	}
	return starts;
}

size_t arch_pads_under_breakpoints(const unsigned char *code, const struct pun *pun,
				   uint64_t ret[PUN_MAX_SPARE_PADS])
{
	unsigned int starts = instruction_starts(code);
	size_t count = 0;
	for (unsigned int set = starts; set; set = (set - 1) & starts) {
		unsigned char bytes[PUN_MAX_SPAN];
		memcpy(bytes, code, sizeof(bytes));
		FOR_EACH (step, pun->steps, pun->step_count)
			bytes[step->offset] = step->value;
		for (size_t offset = 1; offset < ARCH_JUMP_SIZE; offset++)
			if (set >> offset & 1)
				bytes[offset] = INT3;
		ret[count++] = target(code, bytes, 1);
	}
	return count;
}

// A breakpoint on the lowest byte moves the pad by so little that the two could overlap.
static bool finish_probe(const unsigned char *code, const unsigned char *bytes,
			 pun_has_room *has_room, struct pun *pun)
{
	uint64_t spares[PUN_MAX_SPARE_PADS];
	size_t count = arch_pads_under_breakpoints(code, pun, spares);
	FOR_EACH (spare, spares, count)
		if (!has_room(*spare))
			return false;
	return (code[1] <= INT3 - ARCH_JUMP_SIZE || code[1] >= INT3 + ARCH_JUMP_SIZE) &&
	       finish(code, bytes, has_room, pun);
}

// Where the distance is, if a call or a jump with a long one follows the nop; else 0.
static size_t branch_distance_offset(const unsigned char *code)
{
	if (code[1] == CALL_REL32 || code[1] == JMP_REL32)
		return 2;
	return code[1] == 0x0f && (code[2] & 0xf0) == 0x80 ? 3 : 0;
}

// 1, -1, 2, -2 and so on.
static int nearby(int turn)
{
	return turn % 2 ? turn / 2 + 1 : -turn / 2;
}

// A branch behind the nop can be sent on a detour, which gives us a choice of the bytes that the
// two share. Its own highest byte changes first, to get it clear of the library.
static bool plan_detour(const unsigned char *code, pun_has_room *has_room, struct pun *ret)
{
	size_t offset = branch_distance_offset(code), highest = offset + 3;
	unsigned char bytes[PUN_MAX_SPAN];
	memcpy(bytes, code, sizeof(bytes));
	uint64_t destination = target(code, code, offset), first = 0;
	for (int turn = 1; offset && !first && turn < 200; turn++) {
		bytes[highest] = (unsigned char)(code[highest] + nearby(turn));
		if (has_room(target(code, bytes, offset)))
			first = target(code, bytes, offset);
	}
	for (int turn = 1; first && turn < 255; turn++) {
		bytes[4] = (unsigned char)(code[4] + nearby(turn));
		uint64_t second = target(code, bytes, offset);
		*ret = (struct pun){ highest + 1,
				     2,
				     { { (uint8_t)highest, bytes[highest], first, destination },
				       { 4, bytes[4], second, destination } } };
		if (has_room(second) && finish_probe(code, bytes, has_room, ret))
			return true;
	}
	return false;
}

bool arch_is_probe(const unsigned char *code)
{
	unsigned int starts = instruction_starts(code);
	for (size_t offset = 1; offset < ARCH_JUMP_SIZE; offset++)
		if (starts >> offset & 1 && code[offset] == INT3)
			return false;
	return *code == NOP;
}

bool arch_is_breakpoint(const unsigned char *code)
{
	return *code == INT3;
}

bool arch_plan_probe(const unsigned char *code, pun_has_room *has_room, struct pun *ret)
{
	*ret = (struct pun){ ARCH_JUMP_SIZE };
	return finish_probe(code, code, has_room, ret) || plan_detour(code, has_room, ret);
}

// The size of the nop that clang puts there, or 0. It has a displacement, whose value is free.
static size_t long_nop_size(const unsigned char *code)
{
	size_t prefixes = 0;
	while (prefixes < 2 && (code[prefixes] == 0x66 || code[prefixes] == 0x2e))
		prefixes++;
	code += prefixes;
	if (code[0] != 0x0f || code[1] != 0x1f)
		return 0;
	size_t size = code[2] == 0x44 ? 5 : code[2] == 0x80 ? 7 : code[2] == 0x84 ? 8 : 0;
	return size ? prefixes + size : 0;
}

void *arch_skip_entry_nops(unsigned char *nops, const unsigned char *copy)
{
	return nops + GREATER(long_nop_size(copy), ARCH_JUMP_SIZE);
}

const unsigned char *arch_find_entry_nops(const unsigned char *function)
{
	if (memcmp(function, "\xf3\x0f\x1e\xfa", 4) == 0) // endbr64
		function += 4;
	bool enough = memcmp(function, "\x90\x90\x90\x90\x90", 5) == 0 || long_nop_size(function);
	return enough ? function : NULL;
}

// gcc makes five nops, and a thread may be stopped at any of them. So the last may become only what
// is as harmless: a change to a flag that is dead here, or a segment prefix that means nothing.
bool arch_plan_entry(const unsigned char *code, pun_has_room *has_room, struct pun *ret)
{
	static const unsigned char harmless[] = { NOP, 0xf5, 0xf8, 0xf9, 0xfc, 0x26, 0x2e, 0x36 };
	size_t size = long_nop_size(code);
	size_t choices = !size ? ARRAY_SIZE(harmless) : code[0] == 0x0f ? 256 : 1;
	unsigned char bytes[PUN_MAX_SPAN];
	memcpy(bytes, code, sizeof(bytes));
	for (size_t i = 0; i < choices; i++) {
		bytes[4] = size ? (unsigned char)(code[4] + nearby((int)i)) : harmless[i];
		*ret = (struct pun){ ARCH_JUMP_SIZE, bytes[4] != code[4], { { 4, bytes[4] } } };
		if (finish(code, bytes, has_room, ret))
			return true;
	}
	return false;
}
