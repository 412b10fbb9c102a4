#include "tools/tally/system.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define DOZE_NS 20000
#define GUARD_SPINS 200
#define GUARD_PATIENCE_NS 1000000000

static struct latt_tool *owner;
static size_t limit;
static _Atomic size_t used;

void system_init(struct latt_tool *tool, size_t memory_limit)
{
	owner = tool;
	limit = memory_limit;
	used = 0;
}

int64_t now_ns(void)
{
	return latt_now_ns(owner);
}

void doze(void)
{
	int saved = errno, never_woken = 0;
	syscall(SYS_futex, &never_woken, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){ 0, DOZE_NS });
	errno = saved;
}

// Not mmap(), which tcmalloc replaces.
void *memory_map(size_t size)
{
	int saved = errno;
	long address = -1;
	if (atomic_fetch_add(&used, size) + size <= limit)
		address = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (address == -1)
		used -= size;
	else
		syscall(SYS_madvise, address, size, MADV_WIPEONFORK);
	errno = saved;
	return address == -1 ? NULL : (void *)address;
}

void memory_unmap(void *memory, size_t size)
{
	int saved = errno;
	if (memory && !syscall(SYS_munmap, memory, size))
		used -= size;
	errno = saved;
}

size_t memory_used(void)
{
	return used;
}

size_t memory_limit(void)
{
	return limit;
}

// Once one wait has run out, there is no other until somebody has got in again.
bool guard_wait(struct guard *guard)
{
	if (guard->holder == (uintptr_t)__builtin_thread_pointer())
		return false;
	int64_t deadline_ns = 0;
	for (int spins = 0; guard->holder || !guard_try(guard); spins++) {
		if (spins < GUARD_SPINS)
			continue;
		if (!deadline_ns)
			deadline_ns = now_ns() + GUARD_PATIENCE_NS;
		if (guard->is_stuck || now_ns() > deadline_ns) {
			guard->is_stuck = true;
			return false;
		}
		doze();
	}
	guard->is_stuck = false;
	return true;
}
