// The kernel's sample of a running thread, wherever its stack is.
#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "libattach/trace/sample.h"
#include "tests/unit/unit.h"

#define STACK_SIZE ((size_t)4 * CPU_PAGE_SIZE)
// Where the main thread's stack ends without ASLR. With 47 bits, no address is higher.
#define HIGHEST_STACK_END ((1UL << 47) - CPU_PAGE_SIZE)
#define MARK 0x5a
#define PATIENCE_MS 30000

static int ready[2];
static pid_t child;

static void spin(void)
{
	if (write(ready[1], "", 1) != 1)
		_exit(1);
	for (volatile unsigned long turns = 0;; turns++)
		;
}

static void start_child_on(char *stack)
{
	stack[STACK_SIZE - 1] = MARK;
	assert_int_equal(pipe(ready), 0);
	assert_true((child = fork()) >= 0);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		ucontext_t context;
		getcontext(&context);
		context.uc_link = NULL;
		context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE - 64 };
		makecontext(&context, spin, 0);
		setcontext(&context);
		_exit(1);
	}
	close(ready[1]);
	assert_int_equal(read(ready[0], &(char){ 0 }, 1), 1);
	close(ready[0]);
}

static int end_child(void **state)
{
	if (child > 0 && kill(child, SIGKILL) == 0)
		waitpid(child, NULL, 0);
	child = 0;
	return 0;
}

static void expect_sample_of(char *stack)
{
	start_child_on(stack);
	struct latt_process *process;
	assert_null(latt_process_open(child, &process));
	struct sampler sampler;
	bool has_perf = sampler_init(&sampler, process, child);
	latt_process_close(process);
	if (!has_perf)
		SKIP("needs perf events");
	struct sample sample;
	assert_int_equal(poll(&(struct pollfd){ sampler.fd, POLLIN }, 1, PATIENCE_MS), 1);
	assert_true(sampler_read(&sampler, &sample));
	size_t used = (uintptr_t)stack + STACK_SIZE - arch_sp(&sample.registers);
	assert_in_range(used, 1, STACK_SIZE);
	assert_true(sample.stack_size >= used);
	assert_int_equal(((const char *)sample.stack)[used - 1], MARK);
	sampler_deinit(&sampler);
}

static void a_stack_is_copied_to_its_end(void **state)
{
	expect_sample_of(map_zeros(STACK_SIZE, MAP_PRIVATE));
}

static void also_at_the_end_of_the_address_space(void **state)
{
	char *wanted = (char *)(HIGHEST_STACK_END - STACK_SIZE);
	if (mmap(wanted, STACK_SIZE, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != wanted)
		SKIP("our own stack is there");
	expect_sample_of(wanted);
}

// The ring is made by hand, since only a setting of the whole kernel brings this about.
static void a_sample_is_found_after_a_record_of_throttling(void **state)
{
	struct perf_event_mmap_page *page = map_zeros((size_t)2 * CPU_PAGE_SIZE, MAP_PRIVATE);
	struct {
		struct perf_event_header throttle;
		uint64_t time_and_ids[3];
		struct perf_event_header sample;
		uint64_t abi, registers[ARCH_SAMPLE_REGISTERS], room, stack, real;
	} *records = (void *)((char *)page + CPU_PAGE_SIZE);
	const uint16_t first_size = offsetof(__typeof__(*records), sample);
	*records = (__typeof__(*records)){
		.throttle = { PERF_RECORD_THROTTLE, .size = first_size },
		.sample = { PERF_RECORD_SAMPLE, .size = sizeof(*records) - first_size },
		.abi = PERF_SAMPLE_REGS_ABI_64,
		.room = sizeof(records->stack),
		.real = sizeof(records->stack),
	};
	struct sample sample;
	page->data_head = first_size;
	assert_false(sampler_read(&(struct sampler){ -1, page }, &sample));
	page->data_head = sizeof(*records);
	assert_true(sampler_read(&(struct sampler){ -1, page }, &sample));
	assert_ptr_equal(sample.stack, &records->stack);
	assert_int_equal(sample.stack_size, sizeof(records->stack));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_stack_is_copied_to_its_end, end_child),
		cmocka_unit_test_teardown(also_at_the_end_of_the_address_space, end_child),
		cmocka_unit_test(a_sample_is_found_after_a_record_of_throttling),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
