// The broker, asked for what no watcher of ours would ask, and its programs when nobody asks at
// all.
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "libattach/base/scope.h"
#include "libattach/broker/broker.h"
#include "libattach/broker/client.h"
#include "libattach/broker/message.h"
#include "libattach/watch/kernel.h"
#include "tests/unit/unit.h"

#define WATCHER 61001
#define OTHER 61002
#define TRACES_ANYONE (1 << CAP_SYS_PTRACE | 1 << CAP_DAC_READ_SEARCH)

struct target {
	pid_t pid;
	int socket;
};

static struct scene {
	size_t target_count;
	struct target targets[3];
	pid_t broker;
	int broker_socket;
	struct kernel kernel;
	int records[WATCH_HUSH + 1];
	int exit_status;
	bool exec_was_named;
} scene;

static void *do_nothing(void *unused)
{
	return NULL;
}

static pid_t make_thread(void)
{
	pthread_t thread;
	return pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL);
}

static pid_t make_child(void)
{
	pid_t child = fork();
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	return getpid();
}

// A target answers each letter with a number. A child of its own answers 'f', and then waits.
static _Noreturn void obey(void)
{
	pid_t self = getpid(), answer = 0;
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	for (char letter = 0;;) {
		bool is_child = getpid() != self;
		if (is_child == (letter == 'f') && write(0, &answer, sizeof(answer)) < 0)
			_exit(1);
		if (is_child)
			pause();
		if (read(0, &letter, 1) != 1)
			_exit(7);
		if (letter == 'e')
			execl("/proc/self/exe", "target", "obey", NULL);
		answer = letter == 't'	 ? make_thread()
			 : letter == 'f' ? make_child()
			 : letter == 'p' ? prctl(PR_SET_DUMPABLE, 0)
					 : setuid(OTHER);
	}
}

static pid_t hear(const struct target *target)
{
	pid_t answer;
	assert_int_equal(read(target->socket, &answer, sizeof(answer)), sizeof(answer));
	return answer;
}

static pid_t tell(const struct target *target, char letter)
{
	assert_int_equal(write(target->socket, &letter, 1), 1);
	return hear(target);
}

static struct target *start_target(uid_t user)
{
	int ends[2];
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	struct target *target = &scene.targets[scene.target_count++];
	*target = (struct target){ fork(), ends[0] };
	if (!target->pid) {
		if (dup2(ends[1], 0) < 0 || setgid(user) || setuid(user))
			_exit(1);
		execl("/proc/self/exe", "target", "obey", NULL);
		_exit(1);
	}
	close(ends[1]);
	hear(target);
	return target;
}

static void start_broker(const struct target *target, uint64_t capabilities)
{
	int ends[2];
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
	scene.broker = fork();
	if (!scene.broker) {
		close(ends[0]);
		if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) || setgroups(0, NULL) ||
		    setegid(WATCHER) || seteuid(WATCHER))
			_exit(1);
		latt_broker_serve(ends[1], (int)syscall(SYS_pidfd_open, target->pid, 0),
				  capabilities);
		_exit(0);
	}
	close(ends[1]);
	latt_broker_use(scene.broker_socket = ends[0]);
}

static bool count_record(void *unused, const struct watch_record *record)
{
	scene.records[record->kind]++;
	if (record->kind == WATCH_EXIT)
		scene.exit_status = ((const struct watch_exit *)record)->status;
	if (record->kind == WATCH_EXEC)
		scene.exec_was_named = *((const struct watch_exec *)record)->path;
	return true;
}

// Returns the error's code, or 0.
static int code_of(struct latt_error *error)
{
	int code = error ? (int)latt_error_code(error) : 0;
	latt_error_destroy(error);
	return code;
}

static int begin(struct kernel *kernel, bool follows_children)
{
	assert_int_equal(seteuid(WATCHER), 0);
	int code =
		code_of(kernel_init(kernel, PROGRAM_COUNT, follows_children, count_record, NULL));
	assert_int_equal(seteuid(0), 0);
	return code;
}

static int add(pid_t pid)
{
	return kernel_add_process(&scene.kernel, pid, &(struct watch_layout){ .epoch = 1 });
}

static void watch(const struct target *target, uint64_t capabilities, bool follows_children)
{
	start_broker(target, capabilities);
	assert_int_equal(begin(&scene.kernel, follows_children), 0);
	assert_int_equal(add(target->pid), 0);
}

// Of that kind, since the last call.
static int records(enum watch_kind kind)
{
	kernel_read(&scene.kernel);
	int count = scene.records[kind];
	scene.records[kind] = 0;
	return count;
}

static bool is_heard(const struct target *target)
{
	assert_int_equal(tell(target, 't'), 0);
	return records(WATCH_THREAD_START) == 1;
}

static int end_scene(void **state)
{
	kernel_deinit(&scene.kernel);
	close(scene.broker_socket);
	FOR_EACH (target, scene.targets, scene.target_count) {
		kill(target->pid, SIGKILL);
		waitpid(target->pid, NULL, 0);
		close(target->socket);
	}
	int status = -1;
	waitpid(scene.broker, &status, 0);
	scene = (struct scene){ 0 };
	return status;
}

static void nothing_is_loaded_for_anothers_process(void **state)
{
	start_broker(start_target(OTHER), 0);
	assert_int_equal(begin(&scene.kernel, true), LATT_ERROR_PERMISSION);
}

static void only_its_one_process_can_be_added(void **state)
{
	struct target *target = start_target(WATCHER);
	pid_t own = start_target(WATCHER)->pid, anothers = start_target(OTHER)->pid;
	pid_t child = tell(target, 'f');
	watch(target, 0, false);
	assert_int_equal(add(own), EACCES);
	assert_int_equal(add(anothers), EACCES);
	assert_int_equal(add(child), EACCES);
	assert_int_not_equal(kernel_renew_process(&scene.kernel, own), 0);
	assert_true(is_heard(target));
}

static void a_tree_takes_only_children_that_could_be_traced(void **state)
{
	struct target *target = start_target(WATCHER);
	pid_t own = start_target(WATCHER)->pid, child = tell(target, 'f');
	watch(target, 0, true);
	assert_int_equal(add(own), EACCES);
	assert_int_equal(add(child), 0);
	assert_int_equal(tell(target, 'p'), 0);
	pid_t private_child = tell(target, 'f');
	assert_int_equal(records(WATCH_FORK), 0);
	assert_int_equal(add(private_child), EACCES);
}

static void exec_makes_it_quiet_until_the_next_check(void **state)
{
	struct target *target = start_target(WATCHER);
	watch(target, 0, true);
	tell(target, 'e');
	assert_true(records(WATCH_EXEC) == 1 && scene.exec_was_named);
	assert_false(is_heard(target));
	tell(target, 'e');
	assert_true(records(WATCH_EXEC) == 1 && !scene.exec_was_named);
	struct watch_state seen;
	assert_true(kernel_read_state(&scene.kernel, target->pid, &seen) && !seen.quiet_births);
	assert_int_equal(kernel_renew_process(&scene.kernel, target->pid), 0);
	assert_true(kernel_read_state(&scene.kernel, target->pid, &seen) && seen.quiet_births == 1);
	assert_true(is_heard(target));
}

static void a_change_of_credentials_makes_it_quiet(void **state)
{
	struct target *target = start_target(0);
	watch(target, TRACES_ANYONE, false);
	assert_true(is_heard(target));
	assert_int_equal(tell(target, 'u'), 0);
	assert_false(is_heard(target));
	assert_int_equal(records(WATCH_HUSH), 1);
	assert_int_equal(kernel_renew_process(&scene.kernel, target->pid), 0);
	assert_true(is_heard(target));
}

static void a_private_process_stays_quiet_to_its_end(void **state)
{
	struct target *target = start_target(WATCHER);
	watch(target, 0, false);
	assert_int_equal(tell(target, 'p'), 0);
	assert_false(is_heard(target));
	assert_int_equal(kernel_renew_process(&scene.kernel, target->pid), EACCES);
	assert_false(is_heard(target));
	shutdown(target->socket, SHUT_WR);
	assert_int_equal(waitid(P_PID, target->pid, &(siginfo_t){ 0 }, WEXITED | WNOWAIT), 0);
	assert_int_equal(records(WATCH_EXIT), 1);
	assert_int_equal(scene.exit_status, WATCH_NO_STATUS);
}

static int arm(pid_t pid, uint64_t address, enum loader_program which)
{
	struct descriptors probes = { 0 };
	int code = code_of(broker_arm(scene.kernel.broker, pid, address, which,
				      &(struct sites){ 0 }, &probes));
	descriptors_close(&probes);
	return code;
}

// Where the first mapping with those rights begins. It is the program's own.
static uint64_t first_mapping(pid_t pid, const char *rights)
{
	char line[PATH_MAX + 128];
	snprintf(line, sizeof(line), "/proc/%d/maps", pid);
	FILE *maps = fopen(line, "re");
	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps) && !strstr(line, rights))
		;
	fclose(maps);
	return strtoull(line, NULL, 16);
}

static void probes_go_only_on_its_code_and_uprobes_only_on_the_loader(void **state)
{
	struct target *target = start_target(WATCHER);
	pid_t pid = target->pid, own = start_target(WATCHER)->pid;
	watch(target, 0, false);
	const uint64_t data = first_mapping(pid, "rw-p"), code = first_mapping(pid, "r-xp");
	assert_int_equal(arm(pid, data, PROGRAM_BREAKPOINT), LATT_ERROR_UNSUPPORTED);
	assert_int_equal(arm(pid, -(uint64_t)0x7f000000, PROGRAM_BREAKPOINT),
			 LATT_ERROR_UNSUPPORTED);
	assert_int_equal(arm(pid, code, PROGRAM_UPROBE), LATT_ERROR_UNSUPPORTED);
	assert_int_equal(arm(pid, code, PROGRAM_COUNT), LATT_ERROR_PERMISSION);
	assert_int_equal(arm(own, first_mapping(own, "r-xp"), PROGRAM_BREAKPOINT),
			 LATT_ERROR_PERMISSION);
}

static void a_bad_request_ends_only_its_watch_and_watches_are_few(void **state)
{
	struct target *target = start_target(WATCHER);
	watch(target, 0, false);
	struct kernel others[4];
	FOR_EACH (other, others, 3)
		assert_int_equal(begin(other, false), 0);
	assert_int_equal(begin(&others[3], false), LATT_ERROR_BUSY);
	assert_int_equal(broker_use_table(others[0].broker, -1, 0, &(union table_value){ 0 }),
			 EINVAL);
	assert_true(message_send(others[0].broker, "junk", 4, NULL, 0));
	assert_int_equal(read(others[0].broker, &(char){ 0 }, 1), 0);
	assert_int_equal(begin(&others[3], false), 0);
	FOR_EACH (other, others, ARRAY_SIZE(others))
		kernel_deinit(other);
	assert_true(is_heard(target));
}

static bool can_run(void)
{
	struct programs programs = { 0 };
	bool can = !geteuid() &&
		   !code_of(programs_init(&programs, PROGRAM_COUNT, (struct watch_settings){ 0 }));
	programs_deinit(&programs);
	return can;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		obey();
	if (!can_run()) {
		puts("skipped: needs root, and the right to use BPF");
		return 77;
	}
#define TEST(name) cmocka_unit_test_teardown(name, end_scene)
	const struct CMUnitTest tests[] = {
		TEST(nothing_is_loaded_for_anothers_process),
		TEST(only_its_one_process_can_be_added),
		TEST(a_tree_takes_only_children_that_could_be_traced),
		TEST(exec_makes_it_quiet_until_the_next_check),
		TEST(a_change_of_credentials_makes_it_quiet),
		TEST(a_private_process_stays_quiet_to_its_end),
		TEST(probes_go_only_on_its_code_and_uprobes_only_on_the_loader),
		TEST(a_bad_request_ends_only_its_watch_and_watches_are_few),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
