#include <time.h>

#include "agent/base/quick_clock.h"
#include "tests/unit/unit.h"

#define READINGS 200000
#define SLACK_NS 1000

static size_t true_readings;

static int64_t monotonic_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t sys_now_ns(void)
{
	true_readings++;
	return monotonic_ns();
}

static void it_keeps_to_the_true_clock(void **state)
{
	struct quick_clock clock = { 0 };
	int64_t last_ns = 0;
	for (int i = 0; i < READINGS; i++) {
		int64_t before_ns = monotonic_ns(), now_ns = quick_clock_read(&clock);
		assert_in_range(now_ns, before_ns - SLACK_NS, monotonic_ns() + SLACK_NS);
		assert_true(now_ns >= last_ns);
		last_ns = now_ns;
	}
}

static void a_counter_that_jumps_is_not_believed(void **state)
{
	struct quick_clock clock = { .ticks = cpu_ticks() + 1000000000,
				     .window = QUICK_CLOCK_WINDOW };
	size_t before = true_readings;
	int64_t before_ns = monotonic_ns();
	assert_true(quick_clock_read(&clock) >= before_ns);
	assert_int_equal(true_readings, before + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_keeps_to_the_true_clock),
		cmocka_unit_test(a_counter_that_jumps_is_not_believed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
