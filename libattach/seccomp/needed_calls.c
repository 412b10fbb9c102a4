#include "libattach/seccomp/needed_calls.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "proto/macros.h"
#include "proto/mailbox.h"

#define X ANY_ARGUMENT
#define R PROT_READ
#define RW (PROT_READ | PROT_WRITE)
#define RX (PROT_READ | PROT_EXEC)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define OF_FILE (MAP_PRIVATE | MAP_DENYWRITE)
#define THREAD_FLAGS                                                                        \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | CLONE_SIGHAND | CLONE_THREAD | \
	 CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)
#define GUARD_INSTALL 102 // For madvise, from Linux 6.13.
#define GUARD_REMOVE 103
#define CANCEL_SIGNAL 32
#define LOAD_AND_HOOKS (NEED_LOAD | NEED_HOOKS)

// clang-format off
#define SIX(a, b, c, d, e, f, ...) { a, b, c, d, e, f }
#define CALL_AS(text, name, when, tolerance, ...) \
	{ text, SYS_##name, when, tolerance, SIX(__VA_ARGS__, X, X, X, X, X, X) }
#define CALL(name, when, tolerance, ...) CALL_AS(#name, name, when, tolerance, __VA_ARGS__)

const struct needed_call needed_calls[] = {
	// The borrowed thread.
	CALL_AS("an executable mmap", mmap, NEED_LOAD, MUST_WORK, 0, X, RX, ANONYMOUS),
	CALL(mmap, NEED_LOAD, MUST_WORK, X, X, RW, ANONYMOUS | MAP_FIXED),
	CALL(madvise, LOAD_AND_HOOKS, MUST_WORK, X, X, MADV_WIPEONFORK),
	CALL(getpid, NEED_LOAD, MUST_WORK, X),
	CALL(rt_sigreturn, NEED_LOAD, MUST_WORK, X),

	// A thread's start and end, and its first malloc.
	CALL(clone3, NEED_NEW_GLIBC, MAY_BE_MISSING, X),
	CALL(clone, NEED_LOAD, MUST_WORK, THREAD_FLAGS),
	CALL(mmap, NEED_LOAD, MUST_WORK, 0, X, PROT_NONE, ANONYMOUS | MAP_STACK),
	CALL(mmap, NEED_LOAD, MUST_WORK, 0, X, RW, ANONYMOUS | MAP_STACK),
	CALL(madvise, NEED_NEW_GLIBC, MAY_FAIL, X, X, GUARD_INSTALL),
	CALL(madvise, NEED_NEW_GLIBC, MAY_FAIL, X, X, GUARD_REMOVE),
	CALL(mmap, NEED_LOAD, MAY_FAIL, X, X, PROT_NONE, ANONYMOUS | MAP_NORESERVE),
	CALL(mmap, LOAD_AND_HOOKS, MUST_WORK, 0, X, RW, ANONYMOUS),
	CALL(mprotect, LOAD_AND_HOOKS, MUST_WORK, X, X, RW),
	CALL(munmap, NEED_LOAD, MUST_WORK, X),
	CALL(madvise, NEED_LOAD, MAY_FAIL, X, X, MADV_DONTNEED),
	CALL(brk, NEED_LOAD, MAY_FAIL, X),
	CALL(rt_sigaction, NEED_LOAD, MUST_WORK, DOORBELL_SIGNAL),
	CALL(rt_sigaction, NEED_OLD_GLIBC, MAY_FAIL, CANCEL_SIGNAL),
	CALL(rt_sigprocmask, NEED_LOAD, MUST_WORK, SIG_BLOCK),
	CALL(rt_sigprocmask, NEED_LOAD, MUST_WORK, SIG_UNBLOCK),
	CALL(rt_sigprocmask, LOAD_AND_HOOKS, MUST_WORK, SIG_SETMASK),
	CALL(set_robust_list, NEED_LOAD, MAY_FAIL, X),
	CALL(rseq, NEED_RSEQ, MUST_WORK, X),
	CALL(getrandom, NEED_LOAD, MAY_FAIL, X), // Some older glibcs have this backported.
	CALL(sched_getaffinity, NEED_NEW_GLIBC, MAY_FAIL, 0),
	CALL(set_tid_address, NEED_OLD_GLIBC, MAY_FAIL, X),
	CALL(prlimit64, NEED_OLD_GLIBC, MAY_FAIL, X),
	CALL(exit, NEED_LOAD, MUST_WORK, 0),

	// The mailbox.
	CALL(prctl, NEED_LOAD, MAY_FAIL, PR_SET_NAME),
	CALL(gettid, NEED_LOAD, MUST_WORK, X),
	CALL(clock_gettime, LOAD_AND_HOOKS, MUST_WORK, CLOCK_MONOTONIC),
	CALL(ppoll, NEED_LOAD, MUST_WORK, 0, 0),
	CALL(futex, LOAD_AND_HOOKS, MUST_WORK, X, FUTEX_WAIT_PRIVATE),
	CALL(futex, LOAD_AND_HOOKS, MUST_WORK, X, FUTEX_WAKE_PRIVATE),
	CALL(memfd_create, NEED_LOAD, MAY_FAIL, X),

	// dlopen.
	CALL(openat, NEED_LOAD, MUST_WORK, X, X, O_RDONLY | O_CLOEXEC),
	CALL(openat, NEED_LOAD, MAY_FAIL, X, X, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY),
#ifdef SYS_open
	CALL(open, NEED_OLD_GLIBC, MUST_WORK, X, O_RDONLY | O_CLOEXEC),
	CALL(stat, NEED_OLD_GLIBC, MAY_FAIL, X),
	CALL(getrlimit, NEED_OLD_GLIBC, MAY_FAIL, X),
#endif
	CALL(read, NEED_LOAD, MUST_WORK, X),
	CALL(pread64, NEED_LOAD, MUST_WORK, X),
	CALL(lseek, NEED_OLD_GLIBC, MUST_WORK, X),
	CALL(fstat, NEED_LOAD, MUST_WORK, X),
	CALL(newfstatat, NEED_NEW_GLIBC, MUST_WORK, X),
	CALL(close, NEED_LOAD, MUST_WORK, X),
	CALL(mmap, NEED_LOAD, MUST_WORK, X, X, R, OF_FILE),
	CALL(mmap, NEED_LOAD, MUST_WORK, X, X, R, OF_FILE | MAP_FIXED),
	CALL(mmap, NEED_LOAD, MUST_WORK, X, X, RW, OF_FILE | MAP_FIXED),
	CALL(mmap, NEED_LOAD, MUST_WORK, X, X, PROT_NONE, ANONYMOUS),
	CALL_AS("an executable mmap", mmap, NEED_LOAD, MUST_WORK, X, X, RX, OF_FILE),
	CALL_AS("an executable mmap", mmap, NEED_LOAD, MUST_WORK, X, X, RX, OF_FILE | MAP_FIXED),
	CALL(mprotect, LOAD_AND_HOOKS, MUST_WORK, X, X, R),
	CALL(mprotect, NEED_LOAD, MUST_WORK, X, X, PROT_NONE),

	// The agent.
	CALL(ftruncate, NEED_AGENT, MUST_WORK, X),
	CALL(fcntl, NEED_AGENT, MUST_WORK, X, F_ADD_SEALS),
	CALL(mmap, NEED_AGENT, MUST_WORK, 0, X, RW, MAP_SHARED),
	CALL(mmap, NEED_AGENT, MAY_FAIL, X, X, RW, OF_FILE),
	CALL(madvise, NEED_AGENT, MUST_WORK, X, X, MADV_DONTFORK),
	CALL(openat, NEED_AGENT, MAY_FAIL, X, X, O_WRONLY | O_CLOEXEC),
	CALL(pwrite64, NEED_AGENT, MAY_FAIL, X),
	CALL_AS("an executable mprotect", mprotect, NEED_AGENT, MAY_FAIL, X, X, RW | PROT_EXEC),
	CALL(prlimit64, NEED_AGENT, MAY_FAIL, 0, RLIMIT_STACK, 0),
	CALL(rt_sigprocmask, NEED_AGENT | NEED_HOOKS, MAY_FAIL, SIG_SETMASK + 1),
	CALL(getdents64, NEED_AGENT, MAY_FAIL, X),
	CALL(get_robust_list, NEED_AGENT, MAY_FAIL, X),
	CALL(clock_gettime, NEED_AGENT, MAY_FAIL, X),
	CALL(sigaltstack, NEED_AGENT | NEED_HOOKS, MAY_FAIL, 0),
	CALL(gettid, NEED_AGENT | NEED_HOOKS, MUST_WORK, X),
	CALL(tgkill, NEED_AGENT | NEED_HOOKS, MUST_WORK, X, X, 0),
	CALL(rt_tgsigqueueinfo, NEED_AGENT | NEED_HOOKS, MUST_WORK, X, X, DOORBELL_SIGNAL),
	CALL(futex, NEED_AGENT | NEED_HOOKS, MUST_WORK, X, FUTEX_WAKE),
	CALL(futex, NEED_AGENT, MAY_FAIL, X, FUTEX_WAIT),
	CALL(futex, NEED_AGENT | NEED_HOOKS, MUST_WORK, X, FUTEX_WAKE_OP_PRIVATE),

	// The bundled tools that count by stack.
	CALL(munmap, NEED_HOOKS, MAY_FAIL, X),
	CALL(getpid, NEED_HOOKS, MAY_FAIL, X),
	CALL(fstat, NEED_HOOKS, MAY_FAIL, X),
	CALL(readlinkat, NEED_HOOKS, MAY_FAIL, X),
};
// clang-format on

const size_t needed_call_count = ARRAY_SIZE(needed_calls);
