// What the public calls make of options that only a program can give.
#include <lateattach/lateattach.h>
#include <unistd.h>

#include "tests/unit/unit.h"

#define UNKNOWN_FLAG (1U << 30)
#define ABSENT_COUNT 20000
#define FIRST_ABSENT (1 << 23) // Higher than any process's id.

static void expect_invalid(struct latt_error *error)
{
	assert_non_null(error);
	assert_int_equal(latt_error_code(error), LATT_ERROR_INVALID);
	latt_error_destroy(error);
}

static void uprobes_refuse_flags_that_they_would_ignore(void **state)
{
	struct latt_process *process;
	assert_null(latt_process_open(getpid(), &process));
	struct latt_tally_opts opts = { sizeof(opts), .tool = "functions",
					.functions = "no_such_function", .route = "uprobes" };
	const uint32_t flags[] = { LATT_KEEP, LATT_TALLY_SNAPSHOT, UNKNOWN_FLAG };
	for (size_t i = 0; i < sizeof(flags) / sizeof(*flags); i++) {
		opts.flags = flags[i];
		expect_invalid(latt_tally(process, &opts, &(struct latt_attachment *){ NULL }));
	}
	latt_process_close(process);
}

static void an_id_that_is_named_twice_is_selected_once(void **state)
{
	static pid_t pids[2 * ABSENT_COUNT];
	for (int i = 0; i < 2 * ABSENT_COUNT; i++)
		pids[i] = FIRST_ABSENT + 2 * (ABSENT_COUNT - 1 - i % ABSENT_COUNT);
	struct latt_select_opts opts = { sizeof(opts), .pid_count = (size_t)2 * ABSENT_COUNT,
					 .pids = pids };
	struct latt_selection *selection;
	assert_null(latt_select(&opts, &selection));
	assert_int_equal(selection->process_count, ABSENT_COUNT);
	for (int i = 0; i < ABSENT_COUNT; i++)
		assert_int_equal(selection->processes[i]->pid, FIRST_ABSENT + 2 * i);
	latt_selection_destroy(selection);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(uprobes_refuse_flags_that_they_would_ignore),
		cmocka_unit_test(an_id_that_is_named_twice_is_selected_once),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
