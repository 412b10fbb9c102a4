#include "libattach/broker/message.h"

#include <string.h>
#include <sys/socket.h>

#include "libattach/base/scope.h"

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(MESSAGE_FDS * sizeof(int))];
};

bool message_send(int socket, const void *message, size_t size, const int *fds, size_t fd_count)
{
	union rights rights = { .space = { 0 } };
	struct msghdr header = { .msg_iov = &(struct iovec){ (void *)message, size },
				 .msg_iovlen = 1 };
	if (fd_count) {
		rights.header = (struct cmsghdr){ CMSG_LEN(fd_count * sizeof(int)), SOL_SOCKET,
						  SCM_RIGHTS };
		memcpy(CMSG_DATA(&rights.header), fds, fd_count * sizeof(int));
		header.msg_control = &rights;
		header.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) == (ssize_t)size;
}

bool message_receive(int socket, void *ret, size_t size, int *fds_ret, size_t fd_count)
{
	union rights rights;
	struct msghdr header = { .msg_iov = &(struct iovec){ ret, size },
				 .msg_iovlen = 1,
				 .msg_control = &rights,
				 .msg_controllen = sizeof(rights) };
	ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC | MSG_TRUNC));
	const struct cmsghdr *sent = length < 0 ? NULL : CMSG_FIRSTHDR(&header);
	int fds[MESSAGE_FDS] = { -1, -1 };
	if (sent && sent->cmsg_level == SOL_SOCKET && sent->cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(sent), sent->cmsg_len - CMSG_LEN(0));
	bool whole = length == (ssize_t)size;
	for (size_t i = 0; i < MESSAGE_FDS; i++) {
		if (i < fd_count)
			fds_ret[i] = whole ? fds[i] : -1;
		if (i >= fd_count || !whole)
			close_if_open(&fds[i]);
	}
	return whole;
}
