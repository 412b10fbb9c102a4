// Having the loader to ourselves: its own lock, and no fork in progress.
//
// A child forked while another thread is inside dlopen inherits a half-updated loader. The program
// may never load while it forks, so that hazard would be ours alone. Fork handlers close it.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

// The target's own functions and data, as the engine found them. Part of the protocol.
struct libc_calls {
	pthread_mutex_t *load_lock;
	int *(*errno_location)(void);
	int (*register_atfork)(void (*prepare)(void), void (*parent)(void), void (*child)(void),
			       void *library);

	// Before glibc 2.34 these two are all that libc has. The helper finds the rest with them.
	void *(*libc_dlopen_mode)(const char *path, int mode);
	void *(*libc_dlsym)(void *handle, const char *name);

	int (*pthread_create)(pthread_t *thread, const pthread_attr_t *attributes,
			      void *(*start)(void *), void *argument);
	int (*pthread_detach)(pthread_t thread);
	int (*pthread_setcancelstate)(int state, int *old_state);
	int (*pthread_mutex_trylock)(pthread_mutex_t *mutex);
	int (*pthread_mutex_unlock)(pthread_mutex_t *mutex);
	void *(*dlopen)(const char *path, int mode);
	int (*dlclose)(void *handle);
	char *(*dlerror)(void);
};

// This must be in memory that a child sees as zeros.
struct fork_gate {
	_Atomic uint32_t state; // Twice the forks in progress, plus 1 while it is closed.
	_Atomic uint64_t closed_by;
};

void fork_gate_before_fork(struct fork_gate *gate);
void fork_gate_after_fork_in_parent(struct fork_gate *gate);

struct loader_guard {
	const struct libc_calls *libc;
	struct fork_gate *gate;
};

// Takes the loader's lock alone. Returns false if it stays busy for the whole timeout.
bool loader_guard_take_lock(const struct libc_calls *libc, int64_t timeout_ms);
// The same for a thread that may be called back at any instruction. It never waits in line, where
// it could carry off the wake-up of the program's own waiters.
bool loader_guard_poll_lock(const struct libc_calls *libc, int64_t timeout_ms);

// Returns false, holding nothing, if the loader stays busy for the whole timeout.
bool loader_guard_enter(const struct loader_guard *guard, int64_t timeout_ms);
void loader_guard_leave(const struct loader_guard *guard);
