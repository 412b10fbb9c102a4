// What the HSA and the HIP program share: four threads that each launch one of the kernels, and
// commands on standard input, each answered with one line of JSON.
#pragma once

#include "gpu/job.h"
#include "target.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define WORKERS 4
#define BATCH 8 // A worker waits for its kernels after so many.

static const char *const kernel_names[WORKERS] = { "north", "east", "south", "_Z4westPmm" };

static struct worker {
	pthread_t thread;
	long tid;
	uint64_t launched;
	uint64_t goal;
} workers[WORKERS];

static atomic_bool stopping;

// Launches BATCH kernels, of which the nth adds `first + n`, and returns the sum once they are
// done.
static uint64_t run_batch(int worker, uint64_t first);

static void *work(void *argument)
{
	struct worker *me = argument;
	me->tid = syscall(SYS_gettid);
	while (me->launched < me->goal && !stopping) {
		uint64_t sum = run_batch((int)(me - workers), me->launched + 1);
		me->launched += BATCH;
		CHECK(sum == me->launched * (me->launched + 1) / 2);
		if (me->goal == UINT64_MAX)
			usleep(10000);
	}
	return NULL;
}

static void workers_start(uint64_t launches)
{
	stopping = false;
	for (int i = 0; i < WORKERS; i++) {
		workers[i].goal = launches ? workers[i].launched + launches : UINT64_MAX;
		CHECK(!pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	}
}

static void workers_join(void)
{
	for (int i = 0; i < WORKERS; i++) {
		pthread_join(workers[i].thread, NULL);
		printf("%s{\"tid\": %ld, \"launched\": %" PRIu64 "}", i ? ", " : "[",
		       workers[i].tid, workers[i].launched);
	}
	printf("]");
}

static inline uint64_t now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

struct command {
	const char *name;
	void (*run)(uint64_t argument);
	bool answers;
};

static void start(uint64_t unused)
{
	workers_start(0);
}

static void stop(uint64_t unused)
{
	stopping = true;
	workers_join();
}

static void run(uint64_t launches)
{
	workers_start(launches);
	workers_join();
}

#define WORKER_COMMANDS                                    \
	{ "start", start, false }, { "stop", stop, true }, \
	{                                                  \
		"run", run, true                           \
	}

// The table ends with an empty row.
static void obey(const struct command *commands)
{
	puts("\"ready\"");
	char line[80];
	while (fgets(line, sizeof(line), stdin)) {
		size_t length = strcspn(line, " \n");
		uint64_t argument = strtoull(line + length, NULL, 0);
		line[length] = 0;
		const struct command *command = commands;
		while (command->name && strcmp(command->name, line) != 0)
			command++;
		CHECK(command->name);
		command->run(argument);
		puts(command->answers ? "" : "null");
	}
}
