#include "daemon/rules/connector.h"

#include <arpa/inet.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#include "libattach/base/scope.h"
#include "proto/macros.h"

#define BUFFER_SIZE (1 << 20)
#define DATA_OFFSET (NLMSG_HDRLEN + sizeof(struct cn_msg))
#define FIELD(name) (DATA_OFFSET + offsetof(struct proc_event, name))

// Exits and all that concerns a single thread stay in the kernel, and do not wake us. Classic BPF
// loads words in network order.
static int install_filter(int fd)
{
	struct sock_filter program[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, FIELD(what)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(PROC_EVENT_NONE), 12, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(PROC_EVENT_EXEC), 11, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(PROC_EVENT_FORK), 6, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(PROC_EVENT_UID), 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(PROC_EVENT_COMM), 0, 9),
		// A change of user or name; both begin with the same two ids.
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, FIELD(event_data.id.process_pid)),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, FIELD(event_data.id.process_tgid)),
		BPF_STMT(BPF_JMP | BPF_JA, 3),
		// A fork.
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, FIELD(event_data.fork.child_pid)),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, FIELD(event_data.fork.child_tgid)),
		// Is it the main thread?
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_X, 0, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog filter = { ARRAY_SIZE(program), program };
	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
}

static bool request(int fd, enum proc_cn_mcast_op operation)
{
	unsigned char bytes[DATA_OFFSET + sizeof(operation)];
	struct nlmsghdr outer = { .nlmsg_len = sizeof(bytes), .nlmsg_type = NLMSG_DONE };
	struct cn_msg inner = { { CN_IDX_PROC, CN_VAL_PROC },
				.ack = (uint32_t)getpid(),
				.len = sizeof(operation) };
	memcpy(bytes, &outer, sizeof(outer));
	memcpy(bytes + NLMSG_HDRLEN, &inner, sizeof(inner));
	memcpy(bytes + DATA_OFFSET, &operation, sizeof(operation));
	return send(fd, bytes, sizeof(bytes), 0) >= 0;
}

// Takes the next message that the kernel itself sent. Returns false, with errno set, if none is.
static bool receive(int fd, uint32_t *ack_ret, struct proc_event *ret)
{
	unsigned char bytes[DATA_OFFSET + sizeof(*ret)] = { 0 };
	struct sockaddr_nl sender = { 0 };
	do {
		socklen_t size = sizeof(sender);
		if (recvfrom(fd, bytes, sizeof(bytes), 0, (struct sockaddr *)&sender, &size) < 0)
			return false;
	} while (sender.nl_pid);
	memcpy(ack_ret, bytes + NLMSG_HDRLEN + offsetof(struct cn_msg, ack), sizeof(*ack_ret));
	memcpy(ret, bytes + DATA_OFFSET, sizeof(*ret));
	return true;
}

// The kernel answers before send() returns. In another PID or user namespace it says nothing.
static bool is_acknowledged(int fd)
{
	uint32_t ack;
	struct proc_event event;
	while (receive(fd, &ack, &event)) {
		if (event.what == PROC_EVENT_NONE && ack == (uint32_t)getpid() + 1) {
			errno = (int)event.event_data.ack.err;
			return !errno;
		}
	}
	errno = EOPNOTSUPP;
	return false;
}

int connector_open(void)
{
	AUTO_CLOSE int fd =
		socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_CONNECTOR);
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = CN_IDX_PROC };
	if (fd < 0 || install_filter(fd) < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ BUFFER_SIZE }, sizeof(int));
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    !request(fd, PROC_CN_MCAST_LISTEN) || !is_acknowledged(fd))
		return -1;
	return take_fd(&fd);
}

// The kernel counts its listeners, and before Linux 6.6 a mere close does not lower the count.
void connector_close(int fd)
{
	request(fd, PROC_CN_MCAST_IGNORE);
	close(fd);
}

enum connector_news connector_read(int fd, pid_t *pid_ret)
{
	uint32_t ack;
	struct proc_event event;
	do {
		if (!receive(fd, &ack, &event))
			return errno == ENOBUFS ? CONNECTOR_OVERRUN : CONNECTOR_NOTHING;
	} while (event.what == PROC_EVENT_NONE);
	// All but a fork's begin with the same two ids.
	bool forked = event.what == PROC_EVENT_FORK;
	*pid_ret = forked ? event.event_data.fork.child_tgid : event.event_data.exec.process_tgid;
	return forked || event.what == PROC_EVENT_EXEC ? CONNECTOR_BIRTH : CONNECTOR_CHANGE;
}
