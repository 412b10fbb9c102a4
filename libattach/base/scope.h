// Cleanup of local resources at the end of their scope.
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

// It keeps errno, which the function may be about to return.
static inline void close_if_open(const int *fd)
{
	int saved_errno = errno;
	if (*fd >= 0)
		close(*fd);
	errno = saved_errno;
}

static inline void free_pointed_to(void *pointer)
{
	free(*(void **)pointer);
}

#define AUTO_CLOSE __attribute__((cleanup(close_if_open)))
#define AUTO_FREE __attribute__((cleanup(free_pointed_to)))

// Moves a descriptor out of an AUTO_CLOSE variable.
static inline int take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}
