// A stripped libc has no name for many of the functions that wait, so locks are known mainly by
// what they hold. The fields that we use have not moved since glibc 2.17.
#include "libattach/stacks/futex.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

#include "libattach/symbols/readable.h"
#include "proto/strings.h"

#ifndef FUTEX_LOCK_PI2
#define FUTEX_LOCK_PI2 13
#endif

// The words of a pthread_mutex_t.
enum {
	MUTEX_LOCK,
	MUTEX_COUNT,
	MUTEX_OWNER,
	MUTEX_USERS,
	MUTEX_KIND
};
// Those of a sem_t, from glibc 2.21.
enum {
	SEMAPHORE_VALUE,
	SEMAPHORE_WAITERS,
	SEMAPHORE_SHARED
};
#define CONTENDED 2
#define KIND_ROBUST 0x10
#define KIND_BITS 0x3f3
// A pthread_rwlock_t has its two futexes in its second 8 bytes.
#define RWLOCK_FUTEXES 8
#define RWLOCK_WRITER 24
// The lock of a FILE is a futex, a count, and the holder's descriptor.
#define STREAM_OWNER 8
#define DESCRIPTOR_ALIGNMENT 32
#define MAX_DESCRIPTOR_SIZE 2560

static int command_of(const struct capture *capture)
{
	return (int)capture->activity.call.args[1] & FUTEX_CMD_MASK;
}

bool capture_waits_on_futex(const struct capture *capture)
{
	const struct system_call *call = &capture->activity.call;
	int command = command_of(capture);
	if (capture->activity.blocked && call->number == SYS_restart_syscall)
		return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) && call->args[3];
	return capture->activity.blocked && call->number == SYS_futex;
}

// A lock holds a thread's id as the process sees it. Before Linux 6.11, finding ours reads every
// thread's status, and waiters come in crowds.
static int64_t thread_of(struct survey *survey, uint32_t inner_tid)
{
	if (!inner_tid || inner_tid > FUTEX_TID_MASK)
		return LATT_UNKNOWN;
	struct known_owner *known = &survey->owners[inner_tid % ARRAY_SIZE(survey->owners)];
	if (known->inner_tid != inner_tid)
		*known = (struct known_owner){ inner_tid,
					       task_outer_tid(survey->process, (pid_t)inner_tid) };
	pid_t tid = known->tid;
	return tid && task_exists(survey->process, tid) ? tid : LATT_UNKNOWN;
}

static int64_t thread_of_descriptor(struct survey *survey, uint64_t pthread)
{
	struct glibc_layout layout;
	arch_old_pthread_layout(&layout);
	char copy[MAX_DESCRIPTOR_SIZE];
	if (!read_bytes(&survey->process->reader, pthread, copy,
			layout.pthread_tid + sizeof(pid_t)) ||
	    !cpu_is_thread_descriptor(pthread, copy))
		return LATT_UNKNOWN;
	return thread_of(survey, int_at(copy, layout.pthread_tid));
}

// pthread_join() waits on a word in the other thread's descriptor, which the kernel clears at exit.
static int64_t find_joined(struct survey *survey, uint64_t address)
{
	char copy[MAX_DESCRIPTOR_SIZE];
	uint64_t start = ALIGN_DOWN(address, DESCRIPTOR_ALIGNMENT) - sizeof(copy);
	if (!READ_VALUE(&survey->process->reader, start, &copy))
		return LATT_UNKNOWN;
	for (size_t at = 0; at < sizeof(copy); at += DESCRIPTOR_ALIGNMENT)
		if (cpu_is_thread_descriptor(start + at, copy + at))
			return thread_of_descriptor(survey, start + at);
	return LATT_UNKNOWN;
}

// Other runtimes have locks of their own, and wait through syscall() or by themselves.
static bool is_glibcs_wait(struct survey *survey, const struct capture *capture,
			   const struct latt_stack *stack)
{
	const char *function = stack->frame_count ? stack->frames[0]->function : NULL;
	if (!capture->count || (function && strcmp(function, "syscall") == 0))
		return false;
	if (survey->loader.kind == LIBC_STATIC)
		return stack_is_in(stack, "__lll_") || stack_is_in(stack, "__futex_") ||
		       stack_is_in(stack, "pthread_rwlock_");
	const struct library *library =
		loader_library_at(&survey->loader, capture->frames[0].inside);
	const char *name = library && library->path ? path_base_name(library->path) : "";
	return survey->loader.kind == LIBC_GLIBC &&
	       (has_prefix(name, "libc.so") || has_prefix(name, "libc-2.") ||
		has_prefix(name, "libpthread") || has_prefix(name, "ld-"));
}

// Returns false if it is no mutex, and else the owner that it names, which may be 0.
static bool read_mutex(const struct capture *capture, uint32_t *owner_ret)
{
	const uint32_t *words = capture->futex;
	uint32_t awaited = (uint32_t)capture->activity.call.args[2];
	if (words[MUTEX_KIND] & ~KIND_BITS)
		return false;
	if (words[MUTEX_KIND] & KIND_ROBUST) {
		*owner_ret = words[MUTEX_LOCK] & FUTEX_TID_MASK;
		return awaited & FUTEX_WAITERS;
	}
	*owner_ret = words[MUTEX_LOCK] ? words[MUTEX_OWNER] : 0;
	return awaited == CONTENDED && words[MUTEX_USERS] && words[MUTEX_OWNER] &&
	       words[MUTEX_OWNER] <= FUTEX_TID_MASK;
}

static bool set(struct latt_wait *wait, const char *kind, int64_t owner)
{
	wait->kind = kind;
	wait->owner = owner;
	return true;
}

static bool find_lock(struct survey *survey, const struct capture *capture,
		      const struct latt_stack *stack, struct latt_wait *wait)
{
	const struct system_call *call = &capture->activity.call;
	if (stack_is_in(stack, "pthread_rwlock_")) {
		wait->address = ALIGN_DOWN(wait->address, 8) - RWLOCK_FUTEXES;
		uint32_t writer =
			int_at(capture->futex, wait->address + RWLOCK_WRITER - call->args[0]);
		return set(wait, "rwlock", thread_of(survey, writer));
	}
	int64_t other =
		(uint32_t)call->args[2] == CONTENDED
			? thread_of_descriptor(survey, word_at(capture->futex, STREAM_OWNER))
			: LATT_UNKNOWN;
	if (other != LATT_UNKNOWN)
		return set(wait, "stream", other);
	uint32_t owner;
	if (read_mutex(capture, &owner))
		return set(wait, "mutex", thread_of(survey, owner));
	other = call->args[1] & FUTEX_PRIVATE_FLAG ? LATT_UNKNOWN
						   : find_joined(survey, wait->address);
	return other != LATT_UNKNOWN && set(wait, "join", other);
}

// sem_wait() ends in a jump, so in a stripped libc no frame bears its name.
static bool is_semaphore(const struct capture *capture)
{
	const uint64_t *args = capture->activity.call.args;
	const uint32_t *words = capture->futex;
	return args[0] % sizeof(uint64_t) == 0 && !(uint32_t)args[2] && words[SEMAPHORE_WAITERS] &&
	       words[SEMAPHORE_SHARED] == (~args[1] & FUTEX_PRIVATE_FLAG);
}

static void find_unowned(const struct capture *capture, const struct latt_stack *stack,
			 struct latt_wait *wait)
{
	static const char *const kinds[][2] = {
		{ "pthread_mutex_", "mutex" },
		{ "pthread_cond_", "condition" },
		{ "sem_", "semaphore" },
		{ "pthread_barrier_", "barrier" },
	};
	FOR_EACH (kind, kinds, ARRAY_SIZE(kinds)) {
		if (stack_is_in(stack, (*kind)[0])) {
			wait->kind = (*kind)[1];
			return;
		}
	}
	if (is_semaphore(capture))
		wait->kind = "semaphore";
}

static const char *name_variable(struct survey *survey, uint64_t address)
{
	struct module *module = modules_at(&survey->modules, address);
	const struct symbol *symbol = module ? module_symbol_at(module, address) : NULL;
	if (!symbol)
		return NULL;
	const char *name = readable_name(survey->pool, symbol->name);
	uint64_t offset = address - module_symbol_address(module, symbol);
	return name && offset ? survey_text(survey, "%s+%#lx", name, offset) : name;
}

void describe_futex(struct survey *survey, const struct capture *capture,
		    const struct latt_stack *stack, struct latt_wait *wait)
{
	wait->address = capture->activity.call.args[0];
	// With priority inheritance it is the kernel that wants the owner in the word.
	if (command_of(capture) == FUTEX_LOCK_PI || command_of(capture) == FUTEX_LOCK_PI2)
		set(wait, "mutex", thread_of(survey, capture->futex[0] & FUTEX_TID_MASK));
	else if (is_glibcs_wait(survey, capture, stack) && !find_lock(survey, capture, stack, wait))
		find_unowned(capture, stack, wait);
	wait->symbol = name_variable(survey, wait->address);
}
