// A thread that pauses inside pthread_key_create: glibc has taken the key, but not yet stored its
// destructor. Each line of input gets a line of output.
//
//   begin    up to the pause; the key will get the destructor 0x2, and its slot holds 0x1
//   finish   the rest of the call; prints the key
//   hidden   makes a key through dlsym, with the destructor 0x3, and prints it
//   delete   deletes the first key
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "target.h"

#define PAGE_SIZE 4096
#define SLOT_SIZE 16
#define TRAP_FLAG 0x100

typedef void destructor(void *);

static sem_t paused, resumed;
static pthread_key_t key;
static void *page;

// The page is read-only, so the compare-and-swap faults. It is let through as a single step.
static void step(int number, siginfo_t *info, void *context)
{
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] ^= TRAP_FLAG;
	if (number == SIGSEGV) {
		CHECK(mprotect(page, PAGE_SIZE, PROT_READ | PROT_WRITE) == 0);
		return;
	}
	sem_post(&paused);
	while (sem_wait(&resumed))
		;
}

static void *make_key(void *unused)
{
	CHECK(mprotect(page, PAGE_SIZE, PROT_READ) == 0);
	CHECK(pthread_key_create(&key, (destructor *)2) == 0);
	return NULL;
}

// Uses up keys until the next is on a page that holds nothing but keys.
static void prepare(void)
{
	uintptr_t table = (uintptr_t)dlsym(RTLD_DEFAULT, "__pthread_keys");
	CHECK(table);
	page = (void *)((table + PAGE_SIZE) & -PAGE_SIZE);
	do
		CHECK(pthread_key_create(&key, (destructor *)1) == 0);
	while (table + (uintptr_t)key * SLOT_SIZE < (uintptr_t)page);
	CHECK(pthread_key_delete(key) == 0);
	struct sigaction action = { .sa_sigaction = step, .sa_flags = SA_SIGINFO };
	CHECK(sigaction(SIGSEGV, &action, NULL) == 0 && sigaction(SIGTRAP, &action, NULL) == 0);
	CHECK(sem_init(&paused, 0, 0) == 0 && sem_init(&resumed, 0, 0) == 0);
}

int main(void)
{
	target_begin();
	prepare();
	puts("ready");
	pthread_t thread = 0;
	for (char line[16]; fgets(line, sizeof(line), stdin);) {
		pthread_key_t hidden;
		if (strcmp(line, "begin\n") == 0) {
			CHECK(pthread_create(&thread, NULL, make_key, NULL) == 0);
			CHECK(sem_wait(&paused) == 0);
			puts("ok");
		} else if (strcmp(line, "finish\n") == 0) {
			CHECK(sem_post(&resumed) == 0 && pthread_join(thread, NULL) == 0);
			printf("%u\n", key);
		} else if (strcmp(line, "hidden\n") == 0) {
			__typeof__(&pthread_key_create) create =
				dlsym(RTLD_DEFAULT, "pthread_key_create");
			CHECK(create(&hidden, (destructor *)3) == 0);
			printf("%u\n", hidden);
		} else {
			CHECK(pthread_key_delete(key) == 0);
			puts("ok");
		}
	}
}
