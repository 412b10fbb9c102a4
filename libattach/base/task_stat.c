#include "libattach/base/task_stat.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXITING_FLAG 0x4	      // PF_EXITING
#define KERNEL_THREAD_FLAG 0x00200000 // PF_KTHREAD

// Fields of /proc/PID/stat, as proc(5) numbers them.
enum {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_USER_TIME = 14,
	STAT_SYSTEM_TIME = 15,
	STAT_START_TIME = 22,
	STAT_VSIZE = 23,
	STAT_STACK = 28,
	STAT_EXIT = 52
};

bool task_stat_parse(const char *text, struct task_stat *ret)
{
	// The name may hold anything, brackets and newlines too.
	const char *name = strchr(text, '('), *at = strrchr(text, ')');
	if (!name || !at || at < name || strlen(at) < strlen(") S "))
		return false;
	*ret = (struct task_stat){ .state = at[2] };
	snprintf(ret->name, sizeof(ret->name), "%.*s", (int)(at - name - 1), name + 1);
	at += strlen(") S");
	for (int field = STAT_STATE + 1; at && field <= STAT_EXIT;
	     field++, at = strchr(at + 1, ' ')) {
		if (field == STAT_PARENT)
			ret->parent = (pid_t)strtol(at, NULL, 10);
		else if (field == STAT_FLAGS)
			ret->flags = (unsigned int)strtoul(at, NULL, 10);
		else if (field == STAT_USER_TIME || field == STAT_SYSTEM_TIME)
			ret->cpu_ticks += strtoull(at, NULL, 10);
		else if (field == STAT_START_TIME)
			ret->birth = strtoll(at, NULL, 10);
		else if (field == STAT_VSIZE)
			ret->has_memory = at[1] != '0';
		else if (field == STAT_STACK)
			ret->stack_start = strtoull(at, NULL, 10);
		else if (field == STAT_EXIT)
			ret->exit_status = (int)strtol(at, NULL, 10);
	}
	ret->exiting = ret->flags & EXITING_FLAG;
	ret->is_kernel_thread = ret->flags & KERNEL_THREAD_FLAG;
	return true;
}
