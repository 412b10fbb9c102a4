// Has a seccomp filter that is made from our list of the calls that we need. A child reports every
// other call as "unlisted NUMBER ARGUMENTS", and lets it go on. Each line of input gets "ok".
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "../../../libattach/seccomp/needed_calls.h"
#include "filter.h"

#define OTHER_GLIBC (__GLIBC_PREREQ(2, 34) ? NEED_OLD_GLIBC : NEED_NEW_GLIBC)
#define ARGUMENTS 6

// Spelt out, since an old glibc comes with old kernel headers.
#define SET_MODE_FILTER 1
#define NEW_LISTENER 8
#define NOTIFY 0x7fc00000
#define RECEIVE _IOWR('!', 0, struct notice)
#define SEND _IOWR('!', 1, struct answer)
#define GO_ON 1

struct notice {
	uint64_t id;
	uint32_t tid, flags;
	struct seccomp_data call;
};

struct answer {
	uint64_t id;
	int64_t value;
	uint32_t error, flags;
};

static struct sock_filter code[BPF_MAXINSNS];
static unsigned short length;

static void expect(uint32_t offset, uint32_t value)
{
	code[length++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset);
	code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 0);
}

static void allow(long number, const uint64_t *args)
{
	int first = length;
	expect(offsetof(struct seccomp_data, nr), number);
	for (size_t i = 0; args && i < ARGUMENTS; i++)
		if (args[i] != ANY_ARGUMENT)
			expect(offsetof(struct seccomp_data, args) + i * sizeof(*args), args[i]);
	for (int at = first + 1; at < length; at += 2)
		code[at].jf = length - at;
	code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
}

// It shares its parent's descriptors, among which the listener will turn up.
static void report_calls(int listener)
{
	CHECK(prctl(PR_SET_PDEATHSIG, (long)SIGKILL) == 0);
	for (;;) {
		struct notice notice = { 0 };
		if (ioctl(listener, RECEIVE, &notice) < 0) {
			sched_yield();
			continue;
		}
		printf("unlisted %d", notice.call.nr);
		for (int i = 0; i < ARGUMENTS; i++)
			printf(" %#llx", notice.call.args[i]);
		puts("");
		ioctl(listener, SEND, &(struct answer){ notice.id, .flags = GO_ON });
	}
}

int main(void)
{
	target_begin();
	for (size_t i = 0; i < needed_call_count; i++)
		if (needed_calls[i].when != OTHER_GLIBC)
			allow(needed_calls[i].number, needed_calls[i].args);
	allow(SYS_write, NULL);
	code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, NOTIFY);

	int listener = dup(STDIN_FILENO);
	close(listener);
	if (syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0) == 0)
		report_calls(listener);
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
	CHECK(syscall(SYS_seccomp, SET_MODE_FILTER, NEW_LISTENER,
		      &(struct sock_fprog){ length, code }) == listener);
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	for (char byte; read(STDIN_FILENO, &byte, 1) == 1;)
		puts("ok");
}
