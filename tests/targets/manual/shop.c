// The process of the manual's examples. It has the variables that they name, and is always at work.
// With an argument, it ends after a moment.
#include <fcntl.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "target.h"

#define BRIEF_RUN_CLOCKS (CLOCKS_PER_SEC / 20)

typedef struct {
	int x, y;
} point_t;

struct order {
	point_t corners[2];
	struct {
		const char *name;
	} customer;
} order = { { { 1, 2 }, { 3, 4 } }, { "Ada" } }, *orders[] = { &order, &order, &order, &order };

struct {
	struct order *db;
} server = { &order };

long table[16], step, counter;
void *volatile block;
static pthread_mutex_t till = PTHREAD_MUTEX_INITIALIZER;

int MPI_Barrier(int communicator);

static void serve(int fd)
{
	pthread_mutex_lock(&till);
	for (int i = 0; i < 1000; i++) {
		block = malloc(100);
		free(block);
	}
	step += write(fd, "", 1) + MPI_Barrier(0);
	pthread_mutex_unlock(&till);
}

static void *clerk(void *unused)
{
	for (int fd = open("/dev/null", O_WRONLY);; usleep(5000))
		serve(fd);
}

int main(int argc, char **argv)
{
	target_begin();
	if (argc > 1) {
		while (clock() < BRIEF_RUN_CLOCKS)
			serve(-1);
		return 0;
	}
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, clerk, NULL) == 0);
	printf("ready %s\n", getenv("SLURM_JOB_ID") ?: "");
	clerk(NULL);
}
