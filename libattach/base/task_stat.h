// The `stat` file of a process or thread in /proc.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define TASK_STAT_TEXT_SIZE 1024

struct task_stat {
	char name[64];
	char state;
	pid_t parent;
	unsigned int flags;
	uint64_t cpu_ticks;
	int64_t birth; // In clock ticks since boot.
	bool has_memory;
	bool is_kernel_thread;
	bool exiting;	      // It is past its last instruction.
	uint64_t stack_start; // Of the main thread.
	int exit_status;      // As wait() has it.
};

bool task_stat_parse(const char *text, struct task_stat *ret);
