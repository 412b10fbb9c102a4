// A tiny runtime that announces itself: a worker, a table for tools, and a job for each line of
// input.
#include <lateattach/announce.h>
#include <pthread.h>
#include <stdio.h>

#define MAX_JOBS 16

LATT_ANNOUNCER(pool, "example.pool", "1.0", 64);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t meeting;
static char jobs[MAX_JOBS][64];
static size_t job_count;

static size_t count_jobs(void)
{
	return job_count;
}

static const struct {
	size_t size;
	size_t (*count_jobs)(void);
} api = { sizeof(api), count_jobs };

static int list_jobs(void)
{
	if (pthread_mutex_trylock(&lock))
		return -1;
	for (size_t i = 0; i < job_count; i++)
		latt_announce_create(&pool, i, "job", jobs[i]);
	return pthread_mutex_unlock(&lock);
}

static void add_job(const char *name)
{
	pthread_mutex_lock(&lock);
	snprintf(jobs[job_count], sizeof(jobs[0]), "%s", name);
	latt_announce_create(&pool, job_count++, "job", name);
	pthread_mutex_unlock(&lock);
}

static void *work(void *unused)
{
	latt_announce_role(&pool, "pool worker");
	pthread_barrier_wait(&meeting);
	pthread_barrier_wait(&meeting);
	latt_announce_role(&pool, NULL);
	return unused;
}

int main(void)
{
	pthread_t worker;
	latt_announce_start(&pool, &api, list_jobs);
	if (pthread_barrier_init(&meeting, NULL, 2) || pthread_create(&worker, NULL, work, NULL))
		return 1;
	pthread_barrier_wait(&meeting);
	for (char name[64]; job_count < MAX_JOBS && scanf("%63s", name) == 1; fflush(stdout)) {
		add_job(name);
		printf("%zu jobs\n", job_count);
	}
	pthread_barrier_wait(&meeting);
	pthread_join(worker, NULL);
	latt_announce_stop(&pool);
	return 0;
}
