// Connects a socket that it has inherited, and so is the daemon's peer while the test does the
// talking. Then each line of its input changes it.
//
//   usage: caller DESCRIPTOR PATH
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "target.h"

static int change(const char *how, const char *argument)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	unsigned int id = (unsigned int)strtoul(argument, NULL, 10);
	if (strcmp(how, "user") == 0)
		return setuid(id);
	if (strcmp(how, "group") == 0)
		return setgroups(1, &id);
	if (strcmp(how, "root") == 0)
		return chroot(argument);
	if (strcmp(how, "filter") == 0)
		return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			     &(struct sock_fprog){ 1, &allow });
	if (strcmp(how, "unshare") == 0)
		return unshare(CLONE_NEWUSER);
	return execl(argument, argument, NULL);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	target_begin();
	struct sockaddr_un address = { AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", argv[2]);
	CHECK(connect((int)strtol(argv[1], NULL, 10), &address, sizeof(address)) == 0);
	puts("ready");
	for (char how[16], argument[256]; scanf("%15s %255s", how, argument) == 2;)
		puts(change(how, argument) == 0 ? "ok" : "failed");
	return 0;
}
