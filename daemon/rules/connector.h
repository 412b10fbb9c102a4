// The kernel's process connector: word of each new process, exec, new name and change of user.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Returns a non-blocking descriptor, or -1 with errno set. The kernel serves only its first user,
// PID and network namespaces, and before Linux 6.6 only those with CAP_NET_ADMIN.
int connector_open(void);
void connector_close(int fd);

enum connector_news {
	CONNECTOR_NOTHING,
	CONNECTOR_OVERRUN, // Some news was dropped.
	CONNECTOR_CHANGE,  // It has a new name or user.
	CONNECTOR_BIRTH,   // It is new, or runs a new program.
};

enum connector_news connector_read(int fd, pid_t *pid_ret);
