#include "daemon/worker/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/timerfd.h>

#include "proto/macros.h"

#define LARGE_BLOCK (1 << 20) // Any that a call on a small process needs is below this.
#define KEPT_UNTIL_TRIM (4 << 20)
#define LONG_CALL_NS (10 * NS_PER_MS)
#define TRIM_DELAY_NS (100 * NS_PER_MS)

static int timer;
static atomic_bool is_armed;

// Left alone, glibc would give each thread an arena, learn to put large blocks there too, and keep
// them all at their largest.
int memory_init(void)
{
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
	mallopt(M_TRIM_THRESHOLD, KEPT_UNTIL_TRIM);
	// Where another allocator has replaced it, as a sanitizer's does, glibc's is set up by the
	// first of these calls. Two threads must not race for that.
	malloc_trim(0);
	timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	return timer;
}

// Later calls do not put the timer off, so a worker that is never idle is trimmed too.
void memory_after_call(int64_t duration_ns)
{
	if (duration_ns >= LONG_CALL_NS)
		malloc_trim(0);
	else if (!atomic_exchange(&is_armed, true))
		timerfd_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = TRIM_DELAY_NS },
				NULL);
}

void memory_trim(void)
{
	timerfd_settime(timer, 0, &(struct itimerspec){ 0 }, NULL);
	is_armed = false;
	malloc_trim(0);
}
