// Finding things in x86-64 code by its bytes.
#include <string.h>

#include "arch/engine.h"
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

// The bytes that come before the distance, and which of their bits count. A ModRM byte of 0x05
// under the mask 0xc7 means relative to rip, with any register.
static const struct pattern {
	enum reference_kind kind;
	size_t size;
	const char *bytes, *mask;
	size_t distance_size;
} patterns[] = {
	{ REFERENCE_DATA, 3, "\x48\x8b\x05", "\xf8\xff\xc7", 4 },		  // mov
	{ REFERENCE_DATA, 3, "\x48\x8d\x05", "\xf8\xff\xc7", 4 },		  // lea
	{ REFERENCE_STORE, 3, "\x48\x89\x05", "\xf8\xff\xc7", 4 },		  // mov
	{ REFERENCE_INT, 2, "\x0b\x05", "\x7f\xc7", 4 },			  // or, mov
	{ REFERENCE_LOCK, 3, "\x0f\xb1\x05", "\xff\xff\xc7", 4 },		  // cmpxchg
	{ REFERENCE_PUSH, 5, "\xf0\x48\x0f\xb1\x05", "\xff\xf8\xff\xff\xc7", 4 }, // lock cmpxchg
	{ REFERENCE_INCREMENT, 3, "\xf0\xff\x05", "\xff\xff\xff", 4 },		  // lock incl
	{ REFERENCE_DECREMENT, 3, "\xf0\xff\x0d", "\xff\xff\xff", 4 },		  // lock decl
	{ REFERENCE_JUMP, 1, "\xe9", "\xff", 4 },
	{ REFERENCE_JUMP, 1, "\xeb", "\xff", 1 },
	{ REFERENCE_JUMP, 2, "\x0f\x80", "\xff\xf0", 4 }, // jcc
	{ REFERENCE_CALL, 1, "\xe8", "\xff", 4 },
	// lock cmpxchg; jne; call
	{ REFERENCE_CALL_AFTER_PUSH, 12, "\xf0\x48\x0f\xb1\x05\0\0\0\0\x75\0\xe8",
	  "\xff\xf8\xff\xff\xc7\0\0\0\0\xff\0\xff", 4 },
};

static const struct pattern *pattern_at(const unsigned char *code, size_t size,
					enum reference_kind kind)
{
	FOR_EACH (pattern, patterns, ARRAY_SIZE(patterns)) {
		if (pattern->kind != kind || pattern->size + pattern->distance_size > size)
			continue;
		size_t same = 0;
		while (same < pattern->size &&
		       (char)(code[same] & pattern->mask[same]) == pattern->bytes[same])
			same++;
		if (same == pattern->size)
			return pattern;
	}
	return NULL;
}

static unsigned char *copy_code(const struct reader *reader, uint64_t address, size_t size)
{
	unsigned char *code = size <= MAX_SCAN_SIZE ? malloc(size + 1) : NULL;
	if (code && read_bytes(reader, address, code, size))
		return code;
	free(code);
	return NULL;
}

size_t arch_find_references(const struct reader *reader, uint64_t address, size_t size,
			    enum reference_kind kind, uint64_t *ret, size_t capacity)
{
	AUTO_FREE unsigned char *code = copy_code(reader, address, size);
	if (!code)
		return 0;
	size_t count = 0;
	for (size_t at = 0; at < size && count < capacity; at++) {
		const struct pattern *pattern = pattern_at(code + at, size - at, kind);
		if (!pattern)
			continue;
		size_t operand = at + pattern->size, end = operand + pattern->distance_size;
		int64_t distance = pattern->distance_size == 1 ? (int8_t)code[operand]
							       : (int32_t)int_at(code, operand);
		ret[count++] = address + end + (uint64_t)distance;
	}
	return count;
}

// The offset follows a ModRM byte of mode 2, or the SIB byte that such a one asks for.
bool arch_code_uses_member(const struct reader *reader, uint64_t address, size_t size,
			   uint64_t offset)
{
	AUTO_FREE unsigned char *code = copy_code(reader, address, size);
	for (size_t at = 2; code && at + 4 <= size; at++)
		if (int_at(code, at) == offset &&
		    ((code[at - 1] & 0xc0) == 0x80 || (code[at - 2] & 0xc7) == 0x84))
			return true;
	return false;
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

uint64_t arch_return_from_leaf(uint64_t values[ARCH_DWARF_REGISTERS], uint64_t top)
{
	values[ARCH_DWARF_SP] += sizeof(top);
	return top;
}

bool arch_is_trap(const struct reader *reader, uint64_t address)
{
	unsigned char byte;
	return READ_VALUE(reader, address, &byte) && byte == 0xcc;
}
