// What freestanding code needs to know about x86-64.
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CPU_PAGE_SIZE 4096
#define CPU_USUAL_ADDRESS_LIMIT (1ULL << 47)
#define CPU_ELF_MACHINE EM_X86_64
#define CPU_RELOCATION_COPY R_X86_64_COPY
#define CPU_RELOCATION_POINTER R_X86_64_64 // In data, which the program may change.
#define CPU_VDSO_CLOCK "__vdso_clock_gettime"
#define CPU_NAME "x86-64"
#define CPU_MULTIARCH "x86_64-linux-gnu"
#define CPU_LOADER_SONAME "ld-linux-x86-64.so.2"

// Returns the kernel's own result: -errno on failure. It leaves errno alone.
static inline long cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;
	long result;
	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "0"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return result;
}

// pthread_self(), without libc.
static inline uint64_t cpu_pthread_self(void)
{
	uint64_t self;
	__asm__("mov %%fs:16, %0" : "=r"(self));
	return self;
}

// A counter that runs at some steady rate.
static inline uint64_t cpu_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

static inline void cpu_relax(void)
{
	__builtin_ia32_pause();
}

// A descriptor begins with the TCB, whose first and third words point at itself.
static inline bool cpu_is_thread_descriptor(uint64_t pthread, const void *copy)
{
	uint64_t words[3];
	__builtin_memcpy(words, copy, sizeof(words));
	return words[0] == pthread && words[2] == pthread;
}

static inline uint64_t cpu_static_tls_block(uint64_t pthread, uint64_t offset)
{
	return pthread - offset;
}

static inline uint64_t cpu_pthread_of_static_tls(uint64_t block, uint64_t offset)
{
	return block + offset;
}

// Whether a relocation of this type leaves a function's address in its slot.
static inline bool cpu_relocation_holds_address(uint32_t type)
{
	return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}

// The first global int that this code, which lies at `address`, loads or compares; or 0. It knows
// only the usual forms, and does not find where instructions begin: confirm what it says.
static inline uint64_t cpu_first_int_read(const unsigned char *code, size_t size, uint64_t address)
{
	for (size_t at = 1; at + 8 <= size; at++) {
		const unsigned char *next = code + at + 6;
		int32_t distance;
		__builtin_memcpy(&distance, code + at + 2, sizeof(distance));
		uint64_t target = address + at + 6 + (uint64_t)distance;
		bool wide = (code[at - 1] & 0xf8) == 0x48, relative = (code[at + 1] & 0xc7) == 5;
		if (code[at] == 0x8b && relative && !wide) // mov int(%rip), %reg
			return target;
		if (code[at] == 0x83 && code[at + 1] == 0x3d && !wide) // cmpl $n, int(%rip)
			return target + 1;
		// lea int(%rip), %rax; then mov (%rax), %reg or cmpl $n, (%rax)
		if (code[at] == 0x8d && code[at + 1] == 5 && wide &&
		    (next[0] == 0x8b || next[0] == 0x83) && !(next[1] & 0xc7))
			return target;
	}
	return 0;
}
