// A runtime that announces itself, as a library for the driver to call. Its threads make and
// destroy objects, and change their roles, every few microseconds. Each object is named by a serial
// number.
#include <lateattach/announce.h>
#include <pthread.h>
#include <stdbool.h>

#include "target.h"

#define THREADS 2
#define HANDLES 8

#ifndef NAME
#define NAME "test.churn"
#endif

LATT_ANNOUNCER(churn, NAME, "2.5", THREADS);
LATT_ANNOUNCER(idle, "test.idle", "", 1);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char objects[HANDLES][16]; // "" if it is free.
static int serial;
static pthread_t threads[THREADS];
static _Atomic bool churning, running;
static _Atomic int resting;

static int answer(void)
{
	return 42;
}

static const struct {
	size_t size;
	int (*answer)(void);
} api = { sizeof(api), answer };

static int list(void)
{
	if (pthread_mutex_trylock(&lock))
		return -1;
	for (size_t i = 0; i < HANDLES; i++)
		if (*objects[i])
			latt_announce_create(&churn, i, "thing", objects[i]);
	return pthread_mutex_unlock(&lock);
}

static void toggle(size_t i)
{
	pthread_mutex_lock(&lock);
	if (*objects[i]) {
		latt_announce_destroy(&churn, i);
		*objects[i] = '\0';
	} else {
		snprintf(objects[i], sizeof(objects[i]), "%d", ++serial);
		latt_announce_create(&churn, i, "thing", objects[i]);
	}
	pthread_mutex_unlock(&lock);
}

// It ends with its role, against the rules.
static void *work(void *unused)
{
	for (unsigned turn = 0; churning; turn++) {
		latt_announce_role(&churn, turn % 2 ? "busy" : NULL);
		toggle(turn * turn / 3 % HANDLES);
		usleep(20);
	}
	CHECK(latt_announce_role(&churn, "resting") == 0);
	resting++;
	while (running)
		usleep(1000);
	return NULL;
}

int start(void)
{
	latt_announce_start(&churn, &api, list);
	return 0;
}

int begin_churn(void)
{
	churning = running = true;
	for (size_t i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
	return 0;
}

// Returns a bit for each living object.
int rest(void)
{
	churning = false;
	while (resting < THREADS)
		usleep(1000);
	CHECK(latt_announce_role(&churn, "one too many") == -1);
	int alive = 0;
	for (size_t i = 0; i < HANDLES; i++)
		alive |= (*objects[i] != '\0') << i;
	return alive;
}

int last_serial(void)
{
	return serial;
}

int join(void)
{
	running = false;
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

int stop(void)
{
	latt_announce_stop(&churn);
	return 0;
}

int is_heard(void)
{
	return churn.listener != NULL;
}

int keep_lock(void)
{
	return pthread_mutex_lock(&lock);
}

int damage(void)
{
	churn.roles = (void *)8;
	churn.list_objects = (void *)8;
	return 0;
}
