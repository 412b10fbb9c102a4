// For each line of input, runs a parallel region of every form. It answers with how many it has run
// and the thread ids of its workers, both as seen from inside the regions.
#include <omp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target.h"

#define ITERATIONS 12
#define MAX_WORKERS 4096

static _Atomic int regions, worker_count;
static int workers[MAX_WORKERS];
static volatile int never;

static void note_worker(void)
{
	static __thread int noted;
	int tid = (int)syscall(SYS_gettid);
	if (!noted++ && tid != getpid() && worker_count < MAX_WORKERS)
		workers[worker_count++] = tid;
}

static void body(void *unused)
{
	note_worker();
	regions += omp_get_thread_num() == 0;
}

#define PRAGMA(text) _Pragma(#text)
#define LOOP(...)                              \
	PRAGMA(omp parallel for __VA_ARGS__)   \
	for (int i = 0; i < ITERATIONS; i++) { \
		note_worker();                 \
		regions += !i;                 \
	}

static void loops(void)
{
	LOOP()
	LOOP(schedule(static, 2))
	LOOP(schedule(dynamic))
	LOOP(schedule(monotonic : dynamic))
	LOOP(schedule(guided))
	LOOP(schedule(monotonic : guided))
	LOOP(schedule(runtime))
	LOOP(schedule(monotonic : runtime))
	LOOP(schedule(nonmonotonic : runtime))
	LOOP(schedule(auto))
	LOOP(if (never))
}

static void combined(void)
{
#pragma omp parallel sections
	{
#pragma omp section
		regions++;
#pragma omp section
		note_worker();
	}
	int sum = 0;
#pragma omp parallel reduction(task, + : sum)
	{
		body(NULL);
#pragma omp task in_reduction(+ : sum)
		sum++;
	}
	CHECK(sum == omp_get_max_threads());
}

static void nested(int active_levels)
{
	omp_set_max_active_levels(active_levels);
#pragma omp parallel num_threads(2)
	{
		body(NULL);
#pragma omp parallel num_threads(2)
		body(NULL);
	}
}

static void serialised(void)
{
#pragma omp parallel if (never)
	{
		body(NULL);
#pragma omp parallel if (never)
		body(NULL);
	}
#pragma omp parallel num_threads(1)
	body(NULL);
}

// What GCC emitted before 4.9.
// NOLINTBEGIN(readability-identifier-naming)
void GOMP_parallel_start(void (*function)(void *), void *data, unsigned threads);
void GOMP_parallel_end(void);
// NOLINTEND(readability-identifier-naming)

static void run_every_form(void)
{
#pragma omp parallel
	body(NULL);
	loops();
	combined();
	nested(1);
	nested(2);
	serialised();
	GOMP_parallel_start(body, NULL, 2);
	body(NULL);
	GOMP_parallel_end();
}

static void wait_in_region(void)
{
#pragma omp parallel if (never)
#pragma omp parallel num_threads(1)
	{
		puts("waiting");
		CHECK(getchar() == '\n');
	}
}

// Enough that OMPT's multiplexer uses its blocks again.
static void run_tasks(int depth)
{
	for (int i = 0; i < 2 && depth; i++) {
#pragma omp task
		run_tasks(depth - 1);
	}
}

int main(void)
{
	target_begin();
	omp_set_num_threads(3);
	puts("ready");
	for (char line[16]; fgets(line, sizeof(line), stdin);) {
		regions = 0;
		if (*line == 'w')
			wait_in_region();
		else if (*line == 't')
#pragma omp parallel
			run_tasks(12);
		else
			run_every_form();
		printf("%d", regions);
		for (int i = 0; i < worker_count; i++)
			printf(" %d", workers[i]);
		puts("");
	}
	return 0;
}
