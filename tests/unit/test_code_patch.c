// The code patcher, on x86-64 functions as compilers emit them.
#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/patch/code_patch.h"
#include "tests/unit/runners.h"

#define BLOCK 16
#define BREAKPOINT 0xcc
#define NOP10 "\x66\x2e\x0f\x1f\x84\0\0\0\0\0"
#define PLAIN "\xc3" NOP10 "\x0f\x1f\x44\0\0"

static _Atomic uint64_t hits;

static void hook(void)
{
	hits++;
}

// A page of our own image is within a short jump of the hook. One from mmap is not.
static _Alignas(CPU_PAGE_SIZE) unsigned char near_page[CPU_PAGE_SIZE];

static void set_code(unsigned char *code, const void *bytes, size_t size)
{
	assert_int_equal(mprotect(code, CPU_PAGE_SIZE, PROT_READ | PROT_WRITE), 0);
	memcpy(code, bytes, size);
	assert_int_equal(mprotect(code, CPU_PAGE_SIZE, PROT_READ | PROT_EXEC), 0);
}

static bool reaches_hook(unsigned char *function)
{
	uint64_t before = hits;
	((void (*)(void))function)();
	return hits == before + 1;
}

static void patch_and_revert(unsigned char *function, const char *bytes)
{
	struct code_patch patch = { 0 };
	set_code(function, bytes, BLOCK);
	for (int round = 0; round < 2; round++) {
		assert_int_equal(code_patch_apply(&patch, function, hook), 0);
		assert_int_equal(code_patch_apply(&patch, function, hook), 0);
		assert_true(reaches_hook(function));
		code_patch_revert(&patch);
		assert_false(reaches_hook(function));
		assert_memory_equal(function, bytes, BLOCK);
	}
}

static void every_form_of_empty_function_is_patched(void **state)
{
	static const char forms[][BLOCK + 1] = {
		PLAIN,
		"\xf3\xc3\x0f\x1f\x40\0" NOP10,					// rep ret
		"\xf3\x0f\x1e\xfa\xc3\x66" NOP10,				// endbr64
		"\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\x90\x5d\xc3\x0f\x1f\x44\0\0", // With a frame
		"\xc3\xcc\xcc\xcc\xcc\xcc\xcc\xcc\xcc\xcc\xcc\xcc\xcc\xcc\xcc\xcc",
		"\xc3\x90\x66\x90\x90\x90" NOP10,
	};
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		patch_and_revert(near_page, forms[i]);
}

static void a_far_hook_is_reached_by_a_bridge(void **state)
{
	unsigned char *far_page = map_zeros(CPU_PAGE_SIZE, MAP_PRIVATE), jump[ARCH_JUMP_SIZE];
	assert_false(arch_encode_jump(far_page, hook, jump));
	patch_and_revert(far_page, PLAIN);
}

static void anything_else_is_left_alone(void **state)
{
	static const char forms[][BLOCK + 1] = {
		"\xcc" NOP10,			  // A breakpoint
		"\xcc\x0f\x1e\xfa\xc3\x66" NOP10, // One on endbr64
		"\x31\xc0\xc3" NOP10,		  // Not empty
		"\xc3\x90\x90\x55\x48\x89\xe5",	  // The next function follows too closely
		"\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\xc3\x90\x90\x90", // No room
	};
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct code_patch patch = { 0 };
		set_code(near_page, forms[i], BLOCK);
		assert_int_equal(code_patch_apply(&patch, near_page, hook), EBUSY);
		code_patch_revert(&patch);
		assert_memory_equal(near_page, forms[i], BLOCK);
	}
}

static void a_debugger_may_come_and_go_over_the_patch(void **state)
{
	struct code_patch patch = { 0 };
	set_code(near_page, PLAIN, BLOCK);
	assert_int_equal(code_patch_apply(&patch, near_page, hook), 0);
	unsigned char saved = near_page[0];
	set_code(near_page, &(unsigned char){ BREAKPOINT }, 1);
	code_patch_revert(&patch);
	assert_int_equal(code_patch_apply(&patch, near_page, hook), EBUSY);
	assert_int_equal(near_page[0], BREAKPOINT);

	set_code(near_page, &saved, 1);
	assert_true(reaches_hook(near_page));
	assert_int_equal(code_patch_apply(&patch, near_page, hook), 0);
	code_patch_revert(&patch);
	assert_memory_equal(near_page, PLAIN, BLOCK);
}

// A process that is not dumpable cannot open its own memory, unless it is root.
static void it_works_without_proc(void **state)
{
	set_code(near_page, PLAIN, BLOCK);
	pid_t child = fork();
	if (!child) {
		struct code_patch patch = { 0 };
		if ((geteuid() == 0 && setuid(65534) < 0) || prctl(PR_SET_DUMPABLE, 0) < 0)
			_exit(77);
		bool hooked =
			code_patch_apply(&patch, near_page, hook) == 0 && reaches_hook(near_page);
		code_patch_revert(&patch);
		_exit(!hooked || memcmp(near_page, PLAIN, BLOCK) != 0);
	}
	int status = -1;
	assert_int_equal(waitpid(child, &status, 0), child);
	if (status == W_EXITCODE(77, 0))
		SKIP("cannot make a process that is not dumpable");
	assert_int_equal(status, 0);
}

static void threads_may_run_through_meanwhile(void **state)
{
	struct code_patch patch = { 0 };
	struct runners runners = { (void (*)(void))near_page };
	set_code(near_page, PLAIN, BLOCK);
	hits = 0;
	runners_start(&runners);
	for (int round = 0; round < 3000 || !hits || hits == runners.steps; round++) {
		assert_int_equal(code_patch_apply(&patch, near_page, hook), 0);
		code_patch_revert(&patch);
	}
	runners_stop(&runners);
	assert_memory_equal(near_page, PLAIN, BLOCK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_form_of_empty_function_is_patched),
		cmocka_unit_test(a_far_hook_is_reached_by_a_bridge),
		cmocka_unit_test(anything_else_is_left_alone),
		cmocka_unit_test(a_debugger_may_come_and_go_over_the_patch),
		cmocka_unit_test(it_works_without_proc),
		cmocka_unit_test(threads_may_run_through_meanwhile),
	};
	int failures = cmocka_run_group_tests(tests, NULL, NULL);
	mprotect(near_page, CPU_PAGE_SIZE, PROT_READ | PROT_WRITE);
	return failures;
}
