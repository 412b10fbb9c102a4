#include "daemon/control.h"

#include <string.h>
#include <sys/socket.h>

#include "libattach/base/scope.h"

union passing {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

bool control_send(int socket, struct json_object *message, int passed, int flags)
{
	struct iovec text = { 0 };
	text.iov_base = (void *)json_object_to_json_string_length(
		message, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, &text.iov_len);
	union passing passing = { .header = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	memcpy(CMSG_DATA(&passing.header), &passed, sizeof(passed));
	struct msghdr header = { .msg_iov = &text,
				 .msg_iovlen = 1,
				 .msg_control = passed < 0 ? NULL : &passing,
				 .msg_controllen = passed < 0 ? 0 : sizeof(passing) };
	errno = ENOMEM;
	return text.iov_base &&
	       TEMP_FAILURE_RETRY(sendmsg(socket, &header, flags | MSG_NOSIGNAL)) >= 0;
}

struct json_object *control_receive(int socket, int flags, int *passed_ret)
{
	errno = 0;
	ssize_t size = TEMP_FAILURE_RETRY(recv(socket, NULL, 0, flags | MSG_PEEK | MSG_TRUNC));
	AUTO_FREE char *text = size > 0 ? calloc(1, (size_t)size + 1) : NULL;
	union passing passing = { 0 };
	struct msghdr header = { .msg_iov = &(struct iovec){ text, (size_t)size },
				 .msg_iovlen = 1,
				 .msg_control = passed_ret ? &passing : NULL,
				 .msg_controllen = passed_ret ? sizeof(passing) : 0 };
	if (!text || recvmsg(socket, &header, flags | MSG_CMSG_CLOEXEC) != size)
		return NULL;
	if (passed_ret) {
		*passed_ret = -1;
		if (header.msg_controllen && passing.header.cmsg_len == CMSG_LEN(sizeof(int)))
			memcpy(passed_ret, CMSG_DATA(&passing.header), sizeof(int));
	}
	errno = EBADMSG;
	return json_tokener_parse(text);
}
