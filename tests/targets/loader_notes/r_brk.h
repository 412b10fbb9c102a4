// Running a function wherever a debugger would stop: at the loader's r_brk.
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "target.h"

static void (*at_r_brk)(void);

static inline struct r_debug *live_r_debug(void)
{
	ElfW(Dyn) *entry = _DYNAMIC;
	while (entry->d_tag != DT_DEBUG)
		entry++;
	return (struct r_debug *)entry->d_un.d_ptr;
}

static void jump_to_callback(int signal, siginfo_t *info, void *context)
{
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] = (greg_t)at_r_brk;
}

static inline void hook_r_brk(void (*callback)(void))
{
	at_r_brk = callback;
	struct sigaction action = { .sa_sigaction = jump_to_callback, .sa_flags = SA_SIGINFO };
	uintptr_t address = live_r_debug()->r_brk;
	CHECK(sigaction(SIGTRAP, &action, NULL) == 0);
	CHECK(mprotect((void *)(address & -4096), 1, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
	*(unsigned char *)address = 0xcc;
}
