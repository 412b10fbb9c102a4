// The evaluator of seccomp filters: against the kernel, and with arguments that are not known.
#include <errno.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libattach/seccomp/filter.h"
#include "registers.h"
#include "unit.h"

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define LOAD_HIGH(member) \
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member) + 4)
#define IF_EQUAL(value, yes, no) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, yes, no)
#define MASK(bits) BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ALLOW RETURN(SECCOMP_RET_ALLOW)
#define DENY RETURN(SECCOMP_RET_ERRNO | EPERM)
#define KILL RETURN(SECCOMP_RET_KILL_PROCESS)

#define RANDOM_FILTERS 300
#define RANDOM_STEPS 24

static enum filter_outcome evaluate(const struct sock_filter *program, size_t length,
				    uint64_t argument)
{
	struct needed_call call = { .number = SYS_getppid, .args = { argument } };
	return filter_evaluate(copy_to_edge(program, length * sizeof(*program)), length, &call);
}

#define EVALUATE(program, argument) evaluate(program, ARRAY_SIZE(program), argument)

static void each_action_has_its_outcome(void **state)
{
	static const struct action {
		uint32_t value;
		enum filter_outcome outcome;
	} actions[] = {
		{ SECCOMP_RET_ALLOW, FILTER_ALLOWS },
		{ SECCOMP_RET_LOG, FILTER_ALLOWS },
		{ SECCOMP_RET_ERRNO | ENOSYS, FILTER_HIDES },
		{ SECCOMP_RET_TRACE | 7, FILTER_HIDES },
		{ SECCOMP_RET_ERRNO | EPERM, FILTER_FAILS },
		{ SECCOMP_RET_USER_NOTIF, FILTER_FAILS },
		{ SECCOMP_RET_TRAP, FILTER_KILLS },
		{ SECCOMP_RET_KILL_THREAD, FILTER_KILLS },
		{ SECCOMP_RET_KILL_PROCESS, FILTER_KILLS },
		{ 0x12340000, FILTER_KILLS },
		// The call is not made, and seems to have worked.
		{ SECCOMP_RET_ERRNO | 0, FILTER_KILLS },
	};
	FOR_EACH (action, actions, ARRAY_SIZE(actions)) {
		struct sock_filter program[] = { RETURN(action->value) };
		assert_int_equal(EVALUATE(program, 0), action->outcome);
	}
}

static void an_unknown_argument_takes_the_worse_branch(void **state)
{
	struct sock_filter first[] = { LOAD(args[0]), IF_EQUAL(5, 0, 1), DENY, ALLOW };
	struct sock_filter second[] = { LOAD(args[0]), IF_EQUAL(5, 0, 1), ALLOW, KILL };
	assert_int_equal(EVALUATE(first, 4), FILTER_ALLOWS);
	assert_int_equal(EVALUATE(first, ANY_ARGUMENT), FILTER_FAILS);
	assert_int_equal(EVALUATE(second, 5), FILTER_ALLOWS);
	assert_int_equal(EVALUATE(second, ANY_ARGUMENT), FILTER_KILLS);
}

static void an_unknown_half_that_is_masked_away_does_not_count(void **state)
{
	struct sock_filter program[] = { LOAD_HIGH(args[0]), MASK(0), IF_EQUAL(0, 0, 1), ALLOW,
					 KILL };
	assert_int_equal(EVALUATE(program, ANY_ARGUMENT), FILTER_ALLOWS);
}

static void the_callers_address_is_never_known(void **state)
{
	struct sock_filter low[] = { LOAD(instruction_pointer), IF_EQUAL(9, 0, 1), KILL, ALLOW };
	struct sock_filter high[] = { LOAD_HIGH(instruction_pointer), IF_EQUAL(9, 0, 1), KILL,
				      ALLOW };
	assert_int_equal(EVALUATE(low, 0), FILTER_KILLS);
	assert_int_equal(EVALUATE(high, 0), FILTER_KILLS);
}

static void what_is_beyond_judging_counts_as_fatal(void **state)
{
	struct sock_filter no_end[] = { LOAD(nr) };
	struct sock_filter jumps_out[] = { BPF_STMT(BPF_JMP | BPF_JA, 100), ALLOW };
	struct sock_filter returns_argument[] = { LOAD(args[0]), BPF_STMT(BPF_RET | BPF_A, 0) };
	assert_int_equal(EVALUATE(no_end, 0), FILTER_KILLS);
	assert_int_equal(EVALUATE(jumps_out, 0), FILTER_KILLS);
	assert_int_equal(EVALUATE(returns_argument, SECCOMP_RET_ALLOW), FILTER_ALLOWS);
	assert_int_equal(EVALUATE(returns_argument, ANY_ARGUMENT), FILTER_KILLS);

	struct sock_filter forks[200] = { LOAD(args[0]) };
	for (size_t i = 1; i < ARRAY_SIZE(forks); i++)
		forks[i] = (struct sock_filter)IF_EQUAL(i, 0, 0);
	forks[ARRAY_SIZE(forks) - 1] = (struct sock_filter)ALLOW;
	assert_int_equal(EVALUATE(forks, 0), FILTER_ALLOWS);
	assert_int_equal(EVALUATE(forks, ANY_ARGUMENT), FILTER_KILLS);
}

static struct sock_filter random_step(uint64_t *random)
{
	static const uint16_t operations[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND,
					       BPF_OR,	BPF_XOR, BPF_LSH, BPF_RSH };
	static const uint16_t tests[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
	uint64_t bits = next_random(random);
	uint16_t source = bits >> 8 & 1 ? BPF_X : BPF_K;
	uint32_t choice = bits >> 16 & 0xff, small = bits >> 32 & 31;
	const struct sock_filter steps[] = {
		BPF_STMT(BPF_ALU | operations[choice % ARRAY_SIZE(operations)] | source, small),
		BPF_STMT(BPF_ALU | operations[choice % ARRAY_SIZE(operations)] | source, small),
		BPF_JUMP(BPF_JMP | tests[choice % ARRAY_SIZE(tests)] | source, small, bits >> 9 & 1,
			 bits >> 10 & 1),
		BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, small + 1),
		BPF_STMT(BPF_ALU | BPF_NEG, 0),
		BPF_STMT(BPF_MISC | (source ? BPF_TAX : BPF_TXA), 0),
		BPF_STMT(source ? BPF_ST : BPF_STX, 0),
		BPF_STMT((source ? BPF_LD : BPF_LDX) | BPF_MEM, 0),
		BPF_STMT(BPF_LDX | (source ? BPF_IMM : BPF_LEN), small),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, args) + small % 2 * 4),
	};
	return steps[(bits >> 40) % ARRAY_SIZE(steps)];
}

// Returns whether the kernel lets getppid through; skips the test if it takes no filters at all.
static bool kernel_allows(struct sock_filter *program, size_t length, uint64_t argument)
{
	enum {
		ALLOWED,
		DENIED,
		REJECTED,
		NO_SECCOMP
	};
	pid_t child = fork();
	assert_true(child >= 0);
	if (!child) {
		if (prctl(PR_GET_SECCOMP) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
			_exit(NO_SECCOMP);
		if (prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER,
			  &(struct sock_fprog){ (unsigned short)length, program }) < 0)
			_exit(REJECTED);
		_exit(syscall(SYS_getppid, argument) < 0 ? DENIED : ALLOWED);
	}
	int status;
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	if (WEXITSTATUS(status) == NO_SECCOMP)
		SKIP("this kernel takes no seccomp filters");
	assert_int_not_equal(WEXITSTATUS(status), REJECTED);
	return WEXITSTATUS(status) == ALLOWED;
}

static void random_filters_do_what_the_kernel_says(void **state)
{
	static const struct sock_filter head[] = {
		LOAD(arch), IF_EQUAL(ARCH_AUDIT, 1, 0),	 KILL,
		LOAD(nr),   IF_EQUAL(SYS_getppid, 1, 0), ALLOW,
		LOAD(args), BPF_STMT(BPF_ST, 0),	 BPF_STMT(BPF_MISC | BPF_TAX, 0),
	};
	// The first is only there for the last random jump to skip.
	static const struct sock_filter tail[] = { BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0),
						   BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 4, 0, 1),
						   DENY, ALLOW };
	struct sock_filter program[ARRAY_SIZE(head) + RANDOM_STEPS + ARRAY_SIZE(tail)];
	memcpy(program, head, sizeof(head));
	memcpy(program + ARRAY_SIZE(head) + RANDOM_STEPS, tail, sizeof(tail));
	uint64_t random = 1;
	int allowed = 0;
	for (int round = 0; round < RANDOM_FILTERS; round++) {
		for (size_t i = 0; i < RANDOM_STEPS; i++)
			program[ARRAY_SIZE(head) + i] = random_step(&random);
		uint64_t argument = next_random(&random);
		bool allows = kernel_allows(program, ARRAY_SIZE(program), argument);
		enum filter_outcome outcome = allows ? FILTER_ALLOWS : FILTER_FAILS;
		assert_int_equal(EVALUATE(program, argument), outcome);
		assert_true(EVALUATE(program, ANY_ARGUMENT) >= outcome);
		allowed += allows;
	}
	assert_in_range(allowed, RANDOM_FILTERS / 10, RANDOM_FILTERS * 9 / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_action_has_its_outcome),
		cmocka_unit_test(an_unknown_argument_takes_the_worse_branch),
		cmocka_unit_test(an_unknown_half_that_is_masked_away_does_not_count),
		cmocka_unit_test(the_callers_address_is_never_known),
		cmocka_unit_test(what_is_beyond_judging_counts_as_fatal),
		cmocka_unit_test(random_filters_do_what_the_kernel_says),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
