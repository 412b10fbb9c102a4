// Waiting in line for the loader's lock: we are woken, and the program's waiters lose nothing by
// it.
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>

#include "libattach/core/loader_guard.h"
#include "libattach/core/sys.h"
#include "tests/unit/unit.h"

#define DEADLINE_S 20
#define TIMEOUT_MS 1000000 // It outlasts the test.

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Atomic int64_t clock_ms;
static _Atomic bool holds_us_back;
static _Atomic int tries;

// The linker puts this in the place of sys_now_ns().
int64_t read_clock(void) __asm__("__wrap_sys_now_ns");
int64_t read_clock(void)
{
	return clock_ms * NS_PER_MS;
}

static int try_lock(pthread_mutex_t *mutex)
{
	tries++;
	while (holds_us_back)
		sched_yield();
	return pthread_mutex_trylock(mutex);
}

static void *as_us(void *unused)
{
	const struct libc_calls libc = { &lock, .pthread_mutex_trylock = try_lock };
	if (!loader_guard_take_lock(&libc, TIMEOUT_MS))
		return NULL;
	pthread_mutex_unlock(&lock);
	return &lock;
}

static void *as_the_program(void *unused)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	return &lock;
}

// Moving them to the word that they are on counts them.
static long sleepers(void)
{
	return SYS(futex, &lock, FUTEX_REQUEUE_PRIVATE, 0, INT_MAX, &lock);
}

static pthread_t line_up(void *(*waiter)(void *))
{
	pthread_t thread;
	long ahead = sleepers();
	assert_int_equal(pthread_create(&thread, NULL, waiter, NULL), 0);
	for (time_t deadline = time(NULL) + DEADLINE_S; sleepers() == ahead; sched_yield())
		assert_true(time(NULL) < deadline);
	return thread;
}

static bool got_the_lock(pthread_t thread)
{
	void *result;
	struct timespec deadline = { time(NULL) + DEADLINE_S };
	assert_int_equal(pthread_timedjoin_np(thread, &result, &deadline), 0);
	return result;
}

static int set_up(void **state)
{
	clock_ms = 0;
	return pthread_mutex_lock(&lock);
}

static void the_next_in_line_follows_us(void **state)
{
	pthread_t ours = line_up(as_us), theirs = line_up(as_the_program);
	pthread_mutex_unlock(&lock);
	assert_true(got_the_lock(ours));
	assert_true(got_the_lock(theirs));
}

static void we_keep_our_place_in_line(void **state)
{
	pthread_t ours = line_up(as_us);
	int before = tries;
	sys_sleep_ns(20 * NS_PER_MS);
	int after = tries;
	pthread_mutex_unlock(&lock);
	assert_true(got_the_lock(ours));
	assert_int_equal(after, before);
}

static void the_next_in_line_is_woken_though_we_lose_and_give_up(void **state)
{
	pthread_t ours = line_up(as_us), theirs = line_up(as_the_program);
	holds_us_back = true;
	pthread_mutex_unlock(&lock);
	pthread_mutex_lock(&lock);
	clock_ms = TIMEOUT_MS;
	holds_us_back = false;
	assert_false(got_the_lock(ours));
	pthread_mutex_unlock(&lock);
	assert_true(got_the_lock(theirs));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(the_next_in_line_follows_us, set_up),
		cmocka_unit_test_setup(we_keep_our_place_in_line, set_up),
		cmocka_unit_test_setup(the_next_in_line_is_woken_though_we_lose_and_give_up,
				       set_up),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
