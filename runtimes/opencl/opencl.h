// What the parts of the OpenCL adapter share.
//
// No part calls the driver with a lock of ours, because the driver runs the program's callbacks
// with locks of its own.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include "agent/gpu/gpu.h"
#include "agent/gpu/work.h"

#define OPENCL_MAX_DEVICES 64
#define OPENCL_BUCKETS 4096

struct device {
	cl_device_id handle;
	int64_t id;
	bool has_1_2;		   // Its driver has the functions of OpenCL 1.2.
	_Atomic int64_t offset_ns; // From its clock to ours; 0 at first.
};

// A queue, a program or a buffer that has been reported.
struct known {
	void *handle;
	enum latt_event_kind kind; // Of its birth.
	int64_t id;
	uint64_t session;
	struct known *next_in_bucket;
};

// A queue or a program, whose end the driver does not announce.
struct counted {
	struct known known;
	struct counted *previous, *next;
	size_t users;	   // The table is one.
	_Atomic bool held; // We have a reference to it.

	// The rest is a queue's.
	struct device *device;
	cl_command_queue_properties properties;
	_Atomic cl_command_queue twin;
	struct flight *_Atomic first, *last;
	_Atomic bool landing; // Only the thread that has set this takes flights out.
};

extern struct opencl {
	struct runtime *_Atomic runtime; // NULL unless it is followed.
	_Atomic uint64_t session;	 // New each time that it is.
	int pid;

	_Atomic uint32_t lock; // For the lists, the table, and each `users`.
	struct known *buckets[OPENCL_BUCKETS];
	struct counted *counted;
	_Atomic size_t device_count;
	struct device devices[OPENCL_MAX_DEVICES];

	_Atomic bool running_alone;
} opencl;

// The ICD loader's own functions; and for a wrapper, what comes after it.
extern cl_icd_dispatch opencl_call;
extern volatile cl_icd_dispatch opencl_next;

struct opencl_wrapper {
	const char *name; // NULL ends a list.
	void *wrapper;
	volatile void *next;
};
// The comparison only has the compiler check the wrapper's type.
#define OPENCL_WRAPPER(name, wrapper)                                                              \
	{                                                                                          \
#name, sizeof(opencl_next.name == (wrapper)) ? (wrapper) : NULL, &opencl_next.name \
	}

extern const struct opencl_wrapper opencl_object_wrappers[], opencl_buffer_wrappers[],
	opencl_command_wrappers[], opencl_extension_wrappers[];

// Returns whether it succeeded.
#define ASK(function, object, question, answer) \
	(!opencl_call.function(object, question, sizeof(__typeof__(answer)), &(answer), NULL))

// Whether a wrapper is to report this thread's call.
bool opencl_is_traced(void);
// As 12 for OpenCL 1.2; or 0.
int opencl_version(cl_platform_id platform);

// Only the kind, the handle and the time are known in it.
struct latt_event opencl_birth_of(enum latt_event_kind kind, const void *handle, bool is_new);
// Returns its id, or 0.
int64_t opencl_announce(const struct latt_event *birth);
// With the lock. Where the table has that object, or would.
struct known **opencl_place_of(enum latt_event_kind kind, const void *handle);

// These report the object if it is new to us. Only for a handle that the driver has accepted.
// NULL unless it has exactly one.
struct device *opencl_device_of(cl_context context);
void opencl_adopt_buffer(cl_mem buffer);
void opencl_adopt_program_of(cl_kernel kernel);
// NULL if it is no queue. Else the caller is one of its users, until opencl_put().
struct counted *opencl_queue(cl_command_queue handle);
void opencl_put(struct counted *object);

// Reports the commands and the objects that have ended. Returns whether any more are awaited.
bool opencl_poll(void);
void opencl_forget(void);
