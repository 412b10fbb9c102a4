// The code that a probe's jump, or an entry's, leads to.
#include <cpuid.h>
#include <string.h>

#include "arch/probes.h"
#include "proto/macros.h"

#define XSAVE_LEAF 0xd
#define FXSAVE_SIZE 512
#define XSAVE_LEAST_SIZE 576
// x87, SSE, AVX, AVX-512 and APX. Not AMX's 8 KiB, which no C code changes unasked.
#define SAVED_COMPONENTS 0x800e7
#define LAST_SAVED_COMPONENT 19

// For probe_entry.S. With no mask it uses fxsave.
uint32_t probe_save_mask;
uint64_t probe_save_size;
void arch_probe_entry(void);

static void measure_registers(void)
{
	unsigned int a, b, c, d, mask;
	if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE)) {
		probe_save_size = FXSAVE_SIZE;
		return;
	}
	__asm__("xgetbv" : "=a"(mask), "=d"(d) : "c"(0));
	probe_save_mask = mask & SAVED_COMPONENTS;
	probe_save_size = XSAVE_LEAST_SIZE;
	for (unsigned int component = 2; component <= LAST_SAVED_COMPONENT; component++) {
		if (!(probe_save_mask >> component & 1))
			continue;
		__cpuid_count(XSAVE_LEAF, component, a, b, c, d);
		probe_save_size = GREATER(probe_save_size, (uint64_t)a + b);
	}
}

size_t arch_encode_probe_stub(void *context, const unsigned char *probe,
			      unsigned char ret[ARCH_MAX_STUB_SIZE])
{
	if (!probe_save_size)
		measure_registers();
	// clang-format off
	static const unsigned char code[] = {
		0x48, 0x8d, 0x64, 0x24, 0x80,		// lea -128(%rsp), %rsp
		0xff, 0x15, 21, 0, 0, 0,		// call *entry(%rip)
		0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0,	// lea 128(%rsp), %rsp
		0xff, 0x25, 15, 0, 0, 0,		// jmp *resume(%rip)
		0, 0, 0, 0, 0, 0, 0,
	};
	// clang-format on
	const uint64_t words[] = { (uint64_t)arch_probe_entry, (uint64_t)probe + 1,
				   (uint64_t)context };
	memcpy(ret, code, sizeof(code));
	memcpy(ret + sizeof(code), words, sizeof(words));
	return sizeof(code) + sizeof(words);
}

// No call passes anything in %r11.
size_t arch_encode_entry_stub(void *_Atomic *target, unsigned char ret[ARCH_MAX_STUB_SIZE])
{
	// clang-format off
	static const unsigned char code[] = {
		0x49, 0xbb, 0, 0, 0, 0, 0, 0, 0, 0,	// movabs $target, %r11
		0x41, 0xff, 0x23,			// jmp *(%r11)
	};
	// clang-format on
	memcpy(ret, code, sizeof(code));
	memcpy(ret + 2, &target, sizeof(target));
	return sizeof(code);
}
