// What freestanding code needs to know about x86-64.
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#define CPU_PAGE_SIZE 4096
#define CPU_ELF_MACHINE EM_X86_64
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

// Whether a relocation of this type leaves a function's address in its slot.
static inline bool cpu_relocation_holds_address(uint32_t type)
{
	return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}
