// Spins in a restartable sequence that only the kernel's abort can end. If a thread were put back
// inside it once the kernel has forgotten it, it would spin for ever.
#include <signal.h>
#include <sys/rseq.h>
#include <sys/time.h>

#include "hostile/hostile.h"

#define QUOTE(text) #text
#define EXPANDED(macro) QUOTE(macro)

static void on_tick(int signal)
{
}

// A signal aborts the sequence too, so steps end even on an idle machine.
void hostile_begin(void)
{
	CHECK(__rseq_size && signal(SIGVTALRM, on_tick) != SIG_ERR);
	struct itimerval timer = { { 0, 1000 }, { 0, 1000 } };
	CHECK(setitimer(ITIMER_VIRTUAL, &timer, NULL) == 0);
}

void hostile_step(void)
{
	struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
	// clang-format off
	__asm__ volatile(".pushsection .data\n"
			 ".balign 32\n"
			 "0: .quad 0, 1f, 2f - 1f, 3f\n"
			 ".popsection\n"
			 "lea 0b(%%rip), %%rax\n"
			 "mov %%rax, %0\n"
			 "1: jmp 1b\n"
			 "2: .long " EXPANDED(RSEQ_SIG) "\n"
			 "3:\n"
			 : "=m"(area->rseq_cs) : : "rax");
	// clang-format on
}
