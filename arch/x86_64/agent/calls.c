// What wrapping needs to know about x86-64's code.
#include <cpuid.h>
#include <string.h>

#include "arch/agent.h"
#include "proto/macros.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define RET 0xc3
#define RESOLVER_SIZE 400
#define XSAVE_LEAF 0xd
#define HAS_XINUSE 4
#define ZMM_STATE 0x40

// What to ask xgetbv about AVX-512: 1 for the state in use, 0 for what could be. With plain AVX it
// is 2, and that slow instruction is spared; without any, -1.
int vector_query = -1;

void arch_calls_init(void)
{
	unsigned int a, b, c, d, needed = bit_OSXSAVE | bit_AVX;
	static bool done; // cpuid leaves a virtual machine.
	if (done || !__get_cpuid(1, &a, &b, &c, &d) || (c & needed) != needed)
		return;
	done = true;
	__asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
	if ((a & 6) != 6)
		return;
	bool has_avx512 = a & ZMM_STATE;
	__cpuid_count(XSAVE_LEAF, 1, a, b, c, d);
	vector_query = has_avx512 ? (a & HAS_XINUSE) != 0 : 2;
}

static const unsigned char *skip_endbr(const unsigned char *code)
{
	return memcmp(code, ENDBR64, 4) == 0 ? code + 4 : code;
}

// Most linkers push the relocation's index there. mold has it in %r11 already.
bool arch_is_lazy_stub(const void *address)
{
	const unsigned char *code = skip_endbr(address);
	return code[0] == 0x68 || memcmp(code, "\x41\x53\xff\x35", 4) == 0;
}

// The resolver saves the registers, and loads the two words that the PLT pushed for this one call.
arch_fixup *arch_find_fixup(const void *resolver)
{
	static const char *const calls[] = { "\x48\x8b\x73\x10\x48\x8b\x7b\x08\xe8",
					     "\x48\x8b\x74\x24\x40\x48\x8b\x7c\x24\x38\xe8" };
	FOR_EACH (code, (const char *)resolver, RESOLVER_SIZE) {
		FOR_EACH (call, calls, ARRAY_SIZE(calls)) {
			size_t size = strlen(*call);
			int32_t distance;
			if (memcmp(code, *call, size) != 0)
				continue;
			memcpy(&distance, code + size, sizeof(distance));
			return (arch_fixup *)(code + size + sizeof(distance) + distance);
		}
	}
	return NULL;
}

void *arch_find_landing(const void *fini)
{
	static const char body[] = "\x48\x83\xec\x08\x48\x83\xc4\x08";
	const unsigned char *code = skip_endbr(fini);
	size_t size = sizeof(body) - 1;
	return memcmp(code, body, size) == 0 && code[size] == RET ? (void *)(code + size) : NULL;
}

// Every use of a slot is an operand relative to rip, and only two of those merely go there.
void arch_find_address_uses(const unsigned char *code, size_t size, uintptr_t low, uintptr_t high,
			    void (*found)(void *context, uintptr_t slot), void *context)
{
	for (const unsigned char *at = code + 1; at + 5 <= code + size; at++) {
		if ((*at & 0xc7) != 0x05)
			continue;
		int32_t distance;
		__builtin_memcpy(&distance, at + 1, sizeof(distance));
		uintptr_t slot = (uintptr_t)at + 5 + distance;
		bool branches = at[-1] == 0xff && (*at == 0x15 || *at == 0x25);
		if (slot >= low && slot < high && !branches)
			found(context, slot);
	}
}
