// A running thread's registers and the top of its stack, copied by the kernel in a timer interrupt.
// The thread is not stopped and gets no signal, so no call of its can notice.
#pragma once

#include "arch/engine.h"
#include "libattach/process/process.h"

struct sampler {
	int fd; // Readable once the sample is there.
	void *ring;
};

struct sample {
	struct registers registers;
	const void *stack; // From its stack pointer on. Valid as long as the sampler.
	size_t stack_size;
};

// Asks for one sample, to be taken when the thread next runs. Returns false with errno set.
bool sampler_init(struct sampler *sampler, const struct latt_process *process, pid_t tid);
void sampler_deinit(struct sampler *sampler);

// Returns false if there is none yet.
bool sampler_read(const struct sampler *sampler, struct sample *ret);
