// Finding things in x86-64 code by its bytes.
#include <string.h>

#include "libattach/arch/arch.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define MAX_SCAN_SIZE 65536
#define MAX_PROLOGUE_SIZE 256
#define STACK_PROBE_STEP 4096

static void find(const void *code, size_t size, uint64_t address, const char *bytes, size_t length,
		 uint64_t *found)
{
	const char *match = *found ? NULL : memmem(code, size, bytes, length);
	if (match)
		*found = address + (uint64_t)(match - (const char *)code);
}

void arch_find_gadgets(const void *code, size_t size, uint64_t address, struct gadgets *gadgets)
{
	static const char system_call[] = "\x0f\x05\xc3"; // syscall; ret
	static const char sigreturn[] =
		"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"; // mov $15,%rax; syscall
	find(code, size, address, system_call, sizeof(system_call) - 1, &gadgets->system_call);
	find(code, size, address, sigreturn, sizeof(sigreturn) - 1, &gadgets->sigreturn);
}

static bool is_rip_relative(unsigned char modrm)
{
	return (modrm & 0xc7) == 0x05;
}

struct reference {
	size_t opcode_size; // 0 if there is none here.
	size_t distance_size;
};

static struct reference reference_at(const unsigned char *at, enum reference_kind kind)
{
	// mov or lea, with REX.W
	if (kind == REFERENCE_DATA && (at[0] & 0xf8) == 0x48 && (at[1] == 0x8b || at[1] == 0x8d) &&
	    is_rip_relative(at[2]))
		return (struct reference){ 3, 4 };
	// cmpxchg
	if (kind == REFERENCE_LOCK && at[0] == 0x0f && at[1] == 0xb1 && is_rip_relative(at[2]))
		return (struct reference){ 3, 4 };
	// jmp, near and short; jcc, near
	if (kind == REFERENCE_JUMP && (at[0] == 0xe9 || at[0] == 0xeb))
		return (struct reference){ 1, at[0] == 0xe9 ? 4 : 1 };
	if (kind == REFERENCE_JUMP && at[0] == 0x0f && (at[1] & 0xf0) == 0x80)
		return (struct reference){ 2, 4 };
	return (struct reference){ 0 };
}

size_t arch_find_references(const struct reader *reader, uint64_t address, size_t size,
			    enum reference_kind kind, uint64_t *ret, size_t capacity)
{
	AUTO_FREE unsigned char *code = size <= MAX_SCAN_SIZE ? calloc(1, size + 2) : NULL;
	if (!code || !read_bytes(reader, address, code, size))
		return 0;
	size_t count = 0;
	for (size_t at = 0; at < size && count < capacity; at++) {
		struct reference reference = reference_at(code + at, kind);
		size_t operand = at + reference.opcode_size,
		       end = operand + reference.distance_size;
		if (!reference.opcode_size || end > size)
			continue;
		int64_t distance = reference.distance_size == 1 ? (int8_t)code[operand]
								: (int32_t)int_at(code, operand);
		ret[count++] = address + end + (uint64_t)distance;
	}
	return count;
}

// Five given bytes do not turn up by chance. Two may, so a short jump can only be suspected.
size_t arch_find_calls(const void *code, size_t size, uint64_t target, uint64_t *ret,
		       size_t capacity)
{
	const unsigned char *bytes = code;
	size_t count = 0;
	for (size_t at = 0; at + 6 <= size; at++) {
		if (bytes[at] == 0xeb && at + 2 + (uint64_t)(int8_t)bytes[at + 1] == target)
			return 0;
		bool conditional = bytes[at] == 0x0f && (bytes[at + 1] & 0xf0) == 0x80;
		if (!conditional && bytes[at] != 0xe8 && bytes[at] != 0xe9)
			continue;
		size_t end = at + 5 + conditional;
		if (end + (uint64_t)(int32_t)int_at(code, end - 4) != target)
			continue;
		if (conditional || count == capacity)
			return 0;
		ret[count++] = at;
	}
	return count;
}

// What the instruction takes from rsp, if it is a sub or an add with a constant; else 0.
static int64_t stack_taken_by(const unsigned char *at)
{
	if (at[0] != 0x48 || (at[1] != 0x83 && at[1] != 0x81) || (at[2] != 0xec && at[2] != 0xc4))
		return 0;
	int64_t constant = at[1] == 0x83 ? (int8_t)at[3] : (int32_t)int_at(at, 3);
	return at[2] == 0xec ? constant : -constant;
}

// After `mov %rsp,%rbp` come up to five pushes and then the room for locals, which protection
// against stack clashes takes a page at a time. One word of it counts as a push.
size_t arch_find_frame_pointers(const struct reader *reader, uint64_t start, uint64_t pc,
				uint64_t sp, uint64_t ret[MAX_FRAME_POINTERS])
{
	unsigned char code[MAX_PROLOGUE_SIZE + 8] = { 0 };
	size_t size = LESSER(pc - start, MAX_PROLOGUE_SIZE);
	const unsigned char *at = read_bytes(reader, start, code, size)
					  ? memmem(code, size, "\x48\x89\xe5", 3)
					  : NULL;
	if (!at)
		return 0;
	uint64_t locals = 0;
	for (; at < code + size; at++) {
		int64_t taken = stack_taken_by(at);
		locals += taken > 8 ? (uint64_t)taken : 0;
		if (taken && taken != STACK_PROBE_STEP)
			break;
	}
	for (size_t i = 0; i < MAX_FRAME_POINTERS; i++)
		ret[i] = ALIGN_UP(sp + locals, 16) + 16 * i;
	return MAX_FRAME_POINTERS;
}

// A direct call takes 5 bytes. An indirect one is ff /2, and takes 2 to 7.
bool arch_follows_call(const struct reader *reader, uint64_t address)
{
	unsigned char before[7];
	if (!READ_VALUE(reader, address - sizeof(before), &before))
		return false;
	for (size_t at = 0; at + 1 < sizeof(before); at++)
		if (before[at] == 0xff && (before[at + 1] & 0x38) == 0x10)
			return true;
	return before[sizeof(before) - 5] == 0xe8;
}

bool arch_is_trap(const struct reader *reader, uint64_t address)
{
	unsigned char byte;
	return READ_VALUE(reader, address, &byte) && byte == 0xcc;
}
