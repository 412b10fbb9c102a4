/** @file
 * For a program that wants to say when `lateattach heap` takes a snapshot. There is nothing to
 * link.
 */
#ifndef LATEATTACH_HEAP_H
#define LATEATTACH_HEAP_H

#include <errno.h>
#include <sys/mman.h>

/** munmap() of no bytes at this address is the request. The kernel refuses it and does nothing. */
#define LATT_HEAP_SNAPSHOT_ADDRESS 0x68656170UL

/**
 * Takes a snapshot if the `heap` tool is in the process, and returns 1. Otherwise it returns 0, at
 * the cost of one system call. It leaves errno alone. Not async-signal-safe.
 */
static inline int latt_heap_snapshot(void)
{
	int saved = errno;
	int taken = munmap((void *)LATT_HEAP_SNAPSHOT_ADDRESS, 0) == 0;
	errno = saved;
	return taken;
}

#endif
