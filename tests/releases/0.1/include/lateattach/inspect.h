/** @file
 * A process's state. What is unknown is NULL, LATT_UNKNOWN or address 0, and `incomplete` says why.
 */
#ifndef LATEATTACH_INSPECT_H
#define LATEATTACH_INSPECT_H

#include <lateattach/process.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct latt_library {
	const char *path;
	uint64_t bias;
	const char *build_id;
	const char *state;  /**< "mapped", "relocated" or "constructors_started" */
	int64_t tls_module; /**< 0 if it has no TLS. */
	bool ours;	    /**< Our agent, or a tool. */
};

struct latt_namespace {
	int64_t id;
	size_t library_count;
	const struct latt_library *const *libraries; /**< In load order. */
};

struct latt_tls_module {
	int64_t id;
	int64_t size;
	int64_t namespace_id;
	const struct latt_library *library;
	bool is_static;
};

struct latt_key {
	int64_t key;
	int64_t namespace_id;	     /**< Each namespace's libc numbers its keys by itself. */
	uint64_t destructor;	     /**< 0 for none. */
	const char *destructor_name; /**< Demangled, as all names are. */
	const struct latt_library *destructor_library;
};

/** A TLS module and a thread's block of it, or a key and a thread's value. It does not grow. */
struct latt_thread_value {
	int64_t id;
	uint64_t value;
};

struct latt_thread {
	pid_t tid;
	uint64_t pthread;
	const char *name;
	const char *state; /**< As ps has it: "running", "sleeping", "stopped" and so on. */
	const char *role;
	uint64_t start_routine;
	const char *start_routine_name;
	const struct latt_library *start_routine_library;
	uint64_t stack_low, stack_high;
	size_t tls_count;
	const struct latt_thread_value *tls; /**< Allocated blocks only. NULL if unknown. */
	size_t key_count;
	const struct latt_thread_value *keys; /**< Set values only. NULL if unknown. */
};

struct latt_runtime {
	const char *name;	    /**< Such as "mpi" or "openmp". */
	const char *implementation; /**< Such as "mpich" or "libgomp". */
	const char *version;
	const char *state; /**< "loaded", "initialised" or "finalised" */
	const struct latt_library *library;
	int64_t rank, size; /**< In MPI_COMM_WORLD while MPI is initialised, else LATT_UNKNOWN. */
};

struct latt_conflict {
	const char *kind; /**< "two_runtimes" or "shared_core" */
	const char *detail;
};

struct latt_running_tool {
	const char *name;
	bool kept; /**< It outlives its client. */
};

struct latt_memory_use {
	const char *kind; /**< "heap", "stacks", "anonymous", "library", "file" or "other" */
	const char *name; /**< For the last three. */
	int64_t resident;
};

/** Sizes are in bytes. */
struct latt_memory {
	int64_t resident, swapped;
	size_t use_count;
	const struct latt_memory_use *const *uses; /**< Largest first. They add up to `resident`. */
	const char *cgroup; /**< The one whose limit is lowest, of its own and those above. */
	const char *why_no_cgroup;
	int64_t cgroup_limit; /**< INT64_MAX for none. */
	int64_t cgroup_usage;
};

struct latt_gpu_agent {
	int64_t node;	    /**< In the topology of AMD's driver. */
	const char *name;   /**< Such as "gfx90a". */
	const char *device; /**< Its PCI address. */
	int64_t compute_units;
	int64_t memory_bytes;
};

/** It does not grow. */
struct latt_gpu_kernel {
	const char *name;
	uint64_t address; /**< Of its descriptor, as packets have it. */
};

struct latt_gpu_queue {
	uint64_t handle;
	int64_t node;
	int64_t size; /**< In packets. */
	int64_t read_index, write_index;
	/** The packet at the read index: "kernel", "barrier_and", "barrier_or", "agent", "vendor"
	 * or "unwritten". NULL if the queue is empty, or moves too fast. */
	const char *next;
	int64_t oldest_packet; /**< The index of the oldest unfinished kernel, if it has one. */
	struct latt_gpu_kernel oldest_kernel;
};

struct latt_gpu_code_object {
	const char *uri; /**< What it was loaded from. */
	uint64_t address;
	int64_t size;
	size_t kernel_count;
	const struct latt_gpu_kernel *const *kernels; /**< NULL if unknown. */
};

/** One figure from the fdinfo of a DRM device. */
struct latt_gpu_usage {
	const char *driver, *device;
	int64_t client;
	const char *of;	     /**< An engine or a region of memory, as the driver names it. */
	const char *measure; /**< Such as "busy" or "resident". */
	int64_t value;
	const char *unit; /**< "ns", "cycles", "bytes" or "engines" */
};

struct latt_gpu_allocation {
	uint64_t address;
	int64_t size;
	int64_t node; /**< Whose memory it is, which may be a CPU. */
};

/** An empty list may be NULL. All but `usage` are empty without ROCr. */
struct latt_gpu {
	size_t agent_count;
	const struct latt_gpu_agent *const *agents;
	size_t queue_count;
	const struct latt_gpu_queue *const *queues;
	size_t code_object_count;
	const struct latt_gpu_code_object *const *code_objects;
	bool lacks_allocations; /**< They could not be read. */
	size_t allocation_count;
	const struct latt_gpu_allocation *const *allocations;
	size_t usage_count;
	const struct latt_gpu_usage *const *usage;
};

/** Each list is NULL if that part was not asked for, or could not be read at all. */
struct latt_snapshot {
	pid_t pid;
	const char *exe;
	const char *libc;  /**< Such as "glibc 2.36" or "musl". */
	const char *phase; /**< "loading", "constructors", "main" or "exiting" */
	size_t namespace_count;
	const struct latt_namespace *const *namespaces;
	size_t thread_count;
	const struct latt_thread *const *threads;
	size_t tls_module_count;
	const struct latt_tls_module *const *tls_modules;
	int64_t spare_static_tls; /**< In bytes. */
	size_t key_count;
	const struct latt_key *const *keys;
	size_t tool_count;
	const struct latt_running_tool *const *tools;
	size_t incomplete_count;
	const struct latt_gap *const *incomplete;
	size_t runtime_count;
	const struct latt_runtime *const *runtimes;
	const struct latt_memory *memory;
	const struct latt_gpu *gpu;
	const char *core; /**< The CPUs, as "3,67", if the main thread is pinned to one core. */
	size_t conflict_count;
	const struct latt_conflict *const *conflicts; /**< They come with the runtimes. */
};

enum {
	LATT_INSPECT_NAMESPACES = 1 << 0,
	LATT_INSPECT_THREADS = 1 << 1,
	LATT_INSPECT_TLS = 1 << 2,
	LATT_INSPECT_KEYS = 1 << 3,
	LATT_INSPECT_TOOLS = 1 << 4,
	LATT_INSPECT_RUNTIMES = 1 << 5,
	LATT_INSPECT_GPU = 1 << 6,
	LATT_INSPECT_MEMORY = 1 << 7,
};

struct latt_inspect_opts {
	size_t size;
	uint64_t parts; /**< LATT_INSPECT_* bits; the default is all. */
};

/** Reads the process's state. It neither stops the process nor runs code in it. */
struct latt_error *latt_inspect(struct latt_process *process, const struct latt_inspect_opts *opts,
				struct latt_snapshot **ret);
/** Frees the snapshot and all that it points to. Accepts NULL. */
void latt_snapshot_destroy(struct latt_snapshot *snapshot);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
