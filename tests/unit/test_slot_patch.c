// The slot patcher.
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "agent/patch/slot_patch.h"
#include "arch/agent.h"
#include "tests/unit/runners.h"

// Each function appends its digit, so the result spells out the way that a call took.
typedef long function(long way);

static long original(long way)
{
	return way * 10 + 9;
}

static struct slot_link links[4];
static void *_Atomic nexts[4];
static int ranks[4];

#define WRAPPER(digit)                                                 \
	static long wrapper_##digit(long way)                          \
	{                                                              \
		return ((function *)nexts[digit])(way * 10 + (digit)); \
	}
WRAPPER(1)
WRAPPER(2)
WRAPPER(3)

static struct slot_chain the_chain, *const chain = &the_chain;
static void **slot;

static long call(void)
{
	return ((function *)__atomic_load_n(slot, __ATOMIC_ACQUIRE))(0);
}

static int set_up(void **state)
{
	void *wrappers[] = { NULL, wrapper_1, wrapper_2, wrapper_3 };
	for (int i = 1; i < 4; i++) {
		ranks[i] = i == 1 ? 10 : 20;
		links[i] = (struct slot_link){ wrappers[i], &ranks[i], &nexts[i] };
	}
	assert_true(slot_chain_init(chain, original));
	slot = map_zeros(CPU_PAGE_SIZE, MAP_PRIVATE);
	*slot = original;
	return 0;
}

static int tear_down(void **state)
{
	slot_chain_deinit(chain);
	return munmap(slot, CPU_PAGE_SIZE);
}

static void wrappers_run_by_order_then_by_age(void **state)
{
	assert_true(slot_write(slot, original, chain->head));
	assert_int_equal(call(), 9);
	slot_chain_add(chain, &links[3]);
	slot_chain_add(chain, &links[1]);
	slot_chain_add(chain, &links[2]);
	slot_chain_add(chain, &links[3]);
	assert_int_equal(call(), 1329);
	slot_chain_remove(chain, &links[3]);
	slot_chain_remove(chain, &links[3]);
	assert_int_equal(call(), 129);
	assert_int_equal(wrapper_3(0), 329); // A thread that was inside still gets out.
	slot_chain_remove(chain, &links[1]);
	assert_int_equal(call(), 29);
}

static void a_copy_of_a_slot_outlives_the_wrappers(void **state)
{
	slot_chain_add(chain, &links[1]);
	assert_true(slot_write(slot, original, chain->head));
	function *copy = *slot;
	assert_int_equal(copy(0), 19);
	slot_write(slot, chain->head, original);
	slot_chain_remove(chain, &links[1]);
	assert_ptr_equal(*slot, original);
	assert_int_equal(copy(0), 9);
}

static void someone_elses_value_is_left_alone(void **state)
{
	*slot = wrapper_2;
	assert_false(slot_write(slot, original, chain->head));
	slot_write(slot, chain->head, original);
	assert_ptr_equal(*slot, wrapper_2);
}

static bool is_writable(void)
{
	return syscall(SYS_clock_gettime, CLOCK_MONOTONIC, slot + 8) == 0;
}

static void page_rights_end_as_they_began(void **state)
{
	slot_chain_add(chain, &links[1]);
	for (int writable = 0; writable < 2; writable++) {
		int rights = writable ? PROT_READ | PROT_WRITE : PROT_READ;
		assert_int_equal(mprotect(slot, CPU_PAGE_SIZE, rights), 0);
		assert_true(slot_write(slot, original, chain->head));
		assert_int_equal(call(), 19);
		assert_int_equal(is_writable(), writable);
		slot_write(slot, chain->head, original);
		assert_int_equal(call(), 9);
		assert_int_equal(is_writable(), writable);
	}
}

static _Atomic uint64_t wrong_ways, wrapped_ways;

// Wrapper 1 stays. The others come and go, but a call meets each at most once, and in order.
static void call_and_check(void)
{
	long way = call();
	wrong_ways += way != 19 && way != 129 && way != 139 && way != 1239;
	wrapped_ways += way != 19;
}

static void wrappers_come_and_go_under_running_threads(void **state)
{
	struct runners runners = { call_and_check };
	ranks[3] = 30;
	slot_chain_add(chain, &links[1]);
	assert_true(slot_write(slot, original, chain->head));
	runners_start(&runners);
	uint64_t random = 5;
	for (int round = 0; round < 2000000 || wrapped_ways < 100000; round++) {
		struct slot_link *link = &links[2 + next_random(&random) % 2];
		(next_random(&random) % 2 ? slot_chain_add : slot_chain_remove)(chain, link);
	}
	runners_stop(&runners);
	assert_int_equal(wrong_ways, 0);
}

static void heads_run_out_and_are_used_again(void **state)
{
	static struct slot_chain others[ARCH_HEAD_COUNT];
	for (size_t i = 1; i < ARCH_HEAD_COUNT; i++) {
		assert_true(slot_chain_init(&others[i], &others[i]));
		assert_ptr_equal(slot_original(others[i].head), &others[i]);
	}
	assert_false(slot_chain_init(&others[0], original));
	FOR_EACH (other, others + 1, ARCH_HEAD_COUNT - 1)
		slot_chain_deinit(other);
	assert_true(slot_chain_init(&others[0], original));
	slot_chain_deinit(&others[0]);
	assert_ptr_equal(slot_original(wrapper_1), wrapper_1);
}

static void a_child_goes_straight_to_the_original(void **state)
{
	slot_chain_add(chain, &links[1]);
	assert_true(slot_write(slot, original, chain->head));
	pid_t child = fork();
	if (!child)
		_exit((int)call());
	int status;
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(WEXITSTATUS(status), 9);
	assert_int_equal(call(), 19);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(wrappers_run_by_order_then_by_age),
		TEST(a_copy_of_a_slot_outlives_the_wrappers),
		TEST(someone_elses_value_is_left_alone),
		TEST(page_rights_end_as_they_began),
		TEST(wrappers_come_and_go_under_running_threads),
		TEST(heads_run_out_and_are_used_again),
		TEST(a_child_goes_straight_to_the_original),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
