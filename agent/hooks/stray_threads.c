#include "agent/hooks/stray_threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "libattach/core/sys.h"

#define THREAD_CPU_CLOCK(tid) ((int32_t)(~(uint32_t)(tid) << 3 | 6))
#define PF_EXITING 4
#define FIELDS_FROM_NAME_TO_FLAGS 7

static uint32_t parse_number(const char *text)
{
	uint32_t number = 0;
	for (; *text >= '0' && *text <= '9'; text++)
		number = number * 10 + (*text - '0');
	return number;
}

// Each of glibc's threads has one from its first steps until it is in the kernel's exit.
static bool lacks_robust_list(int32_t tid)
{
	uint64_t head = 0, size;
	return SYS(get_robust_list, tid, &head, &size) == 0 && !head;
}

// A new thread shows in /proc before the kernel has written its id into its descriptor. This also
// fails for an id that is not ours, as when /proc belongs to another PID namespace.
static bool has_run(int32_t tid)
{
	struct timespec used = { 0 };
	SYS(clock_gettime, THREAD_CPU_CLOCK(tid), &used);
	return used.tv_sec || used.tv_nsec;
}

static bool is_exiting(long directory, const char *name)
{
	char text[256] = { 0 };
	memcpy(text, name, strlen(name) + 1);
	memcpy(text + strlen(name), "/stat", sizeof("/stat"));
	long fd = SYS(openat, directory, text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return true;
	long size = SYS(read, fd, text, sizeof(text) - 1);
	SYS(close, fd);
	if (size <= 0)
		return true;
	const char *at = text + size;
	while (at > text && *at != ')')
		at--;
	for (int spaces = 0; *at && spaces < FIELDS_FROM_NAME_TO_FLAGS; at++)
		spaces += *at == ' ';
	return parse_number(at) & PF_EXITING;
}

void stray_threads_find(bool (*glibc_lists)(int32_t tid), void (*found)(int32_t tid))
{
	// Where even our thread has no robust list, it tells nothing.
	if (lacks_robust_list(0))
		return;
	long directory = SYS(openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
	if (directory < 0)
		return;
	_Alignas(struct dirent64) char entries[4096] = { 0 };
	for (long size; (size = SYS(getdents64, directory, entries, sizeof(entries))) > 0;) {
		const struct dirent64 *entry;
		for (long at = 0; at < size; at += entry->d_reclen) {
			entry = (const struct dirent64 *)(entries + at);
			int32_t tid = (int32_t)parse_number(entry->d_name);
			// The first test is for speed. The others follow the life of one of glibc's
			// threads, so that one of them catches it however fast it goes.
			if (tid && lacks_robust_list(tid) && has_run(tid) && !glibc_lists(tid) &&
			    lacks_robust_list(tid) && !is_exiting(directory, entry->d_name))
				found(tid);
		}
	}
	SYS(close, directory);
}
