// Probe points of many shapes. Built into a program and into a library, as PROVIDER.
#define _SDT_HAS_SEMAPHORES 1 // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#include <stdint.h>
#include <sys/sdt.h>

#define JOIN(provider, name) provider##_##name##_semaphore
#define SEMAPHORE_OF(provider, name) JOIN(provider, name)
#define SEMAPHORE(name)                                                                           \
	__attribute__((used, section(".probes"))) static volatile uint16_t SEMAPHORE_OF(PROVIDER, \
											name)
#define ASM(provider, name, arguments) STAP_PROBE_ASM(provider, name, arguments)

SEMAPHORE(tick);
SEMAPHORE(forms);
SEMAPHORE(stuck);
SEMAPHORE(crowded);
SEMAPHORE(trapped);
SEMAPHORE(before_call);

// What follows a probe decides where its jump leads. This does nothing, and leads 1 GiB down in a
// library, or 1 GiB up in a program at a fixed address.
#ifdef __PIC__
#define ROOM "\n.byte 0x0f, 0x1f, 0x40, 0xc0\n"
#else
#define ROOM "\n.byte 0x0f, 0x1f, 0x40, 0x40\n"
#endif

int listeners(void)
{
	return SEMAPHORE_OF(PROVIDER, tick);
}

// Returns whether the red zone, the flags and a vector have come through.
int tick(void)
{
	uint64_t below, vector;
	uint8_t carry;
	// clang-format off
	__asm__ volatile("movq $77, -128(%%rsp)\n movq -128(%%rsp), %%xmm11\n movq %%xmm11, %%xmm0\n"
			 "stc\n" ASM(PROVIDER, tick, ) ROOM
			 "setc %2\n mov -128(%%rsp), %0\n paddq %%xmm0, %%xmm11\n movq %%xmm11, %1"
			 : "=c"(below), "=S"(vector), "=a"(carry) : : "xmm0", "xmm11", "cc");
	// clang-format on
	return below == 77 && vector == 154 && carry;
}

__attribute__((used)) static int32_t table[] = { 10, -20, 30 };

int forms(void)
{
	// clang-format off
	__asm__ volatile("mov $0x1234fe80, %%eax\n lea table(%%rip), %%r9\n mov $2, %%ecx\n"
			 "xor %%edx, %%edx\n movq %%rcx, %%xmm3\n movl $-9, -8(%%rsp)\n"
			 ASM(PROVIDER, forms, -1@%%al 1@%%al 1@%%ah -2@%%ax -4@$-5 -4@table+4(%%rip) 4@(%%r9,%%rcx,4) -4@-8(%%rsp) 8f@%%xmm3 8@16(%%rdx) 8@%%fs:16 4@absent(%%rip))
			 ROOM : : : "rax", "rcx", "rdx", "r9", "xmm3", "cc");
	// clang-format on
	return 0;
}

// Its jump would lead into this very code.
int stuck(void)
{
	__asm__ volatile(ASM(PROVIDER, stuck, ) "\n.byte 0x05, 0, 0, 0, 0" : : : "rax", "cc");
	return 0;
}

// So would this one's, but for the call behind it.
int before_call(void)
{
	int result;
	// clang-format off
	__asm__ volatile("jmp 2f\n 1: mov $1, %0\n ret\n 2:\n"
			 ASM(PROVIDER, before_call, ) "\n call 1b" : "=a"(result));
	// clang-format on
	return result;
}

// Its jump leads 1 GiB up, but a breakpoint on the last of these nops would send it 820 MiB down.
int crowded(void)
{
	__asm__ volatile(ASM(PROVIDER, crowded, ) "\n.byte 0x90, 0x90, 0x90, 0x40, 0x90");
	return 0;
}

// It looks as if a debugger had a breakpoint behind it.
int trapped(void)
{
	__asm__ volatile(ASM(PROVIDER, trapped, ) "\n jmp 1f\n int3\n .byte 0xc0\n 1:");
	return 0;
}
