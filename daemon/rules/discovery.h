// Finding the processes that rules should look at: those there now, and those that come.
#pragma once

#include <sys/types.h>
#include <systemd/sd-event.h>

struct discovery;

// Both are called from the event loop.
struct discovery_listener {
	// At once, when the kernel announces that the number stands for a new process or program.
	void (*born)(void *context, pid_t pid);
	// When it is time for a look. It may come several times, and after the process has gone.
	void (*found)(void *context, pid_t pid);
	void *context;
};

// It begins with a sweep. Returns NULL, with errno set, if it fails.
struct discovery *discovery_create(sd_event *event, struct discovery_listener listener);
void discovery_destroy(struct discovery *discovery);

// 0 if the kernel announces processes. Otherwise why not, as an errno; sweeps then repeat.
int discovery_deafness(const struct discovery *discovery);

// Each of these has processes looked at soon: all, or one.
void discovery_sweep(struct discovery *discovery);
void discovery_suggest(struct discovery *discovery, pid_t pid);
