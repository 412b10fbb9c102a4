/** @file
 * liblateattach: inspect a running process, load libraries into it, and run tools in it.
 *
 * A call that can fail returns NULL on success, or an error that the caller must destroy. Outputs
 * come last, and are set only on success. The library never prints and never exits.
 *
 * Different objects may be used from different threads at once; each one, by one thread at a time.
 * Nothing here is async-signal-safe. latt_stacks(), latt_load() and latt_attach() trace the target
 * for a moment, so meanwhile no other thread of the caller may wait for "any child".
 *
 * Structures that the library returns grow at their end. Option structures begin with their size,
 * may be NULL, and take zero to mean the default.
 */
#ifndef LATEATTACH_LATEATTACH_H
#define LATEATTACH_LATEATTACH_H

#include <lateattach/event.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/** The library's own, such as "0.1.0". */
const char *latt_version(void);

/* Errors */

enum latt_error_code {
	LATT_ERROR_SYSTEM = 1,	/**< A system call failed, or memory ran out. */
	LATT_ERROR_INVALID,	/**< A bad argument. */
	LATT_ERROR_NO_PROCESS,	/**< It does not exist, is a zombie, or ended meanwhile. */
	LATT_ERROR_PERMISSION,	/**< The caller may not trace it. */
	LATT_ERROR_UNSUPPORTED, /**< A kernel thread, another architecture or another libc. */
	LATT_ERROR_BUSY,	/**< Stopped, frozen, traced, or in use by another client. */
	LATT_ERROR_UNSAFE,	/**< Going on could harm the process, so it was left as it was. */
	LATT_ERROR_TIMEOUT,
	LATT_ERROR_LIBRARY,  /**< The library or tool is unusable, or failed to start. */
	LATT_ERROR_NOT_FOUND /**< No such tool, name or memory is there. */
};

struct latt_error;
enum latt_error_code latt_error_code(const struct latt_error *error);
/** One line with the cause and the remedy. It may hold the target's own bytes, unescaped. */
const char *latt_error_message(const struct latt_error *error);
/** Accepts NULL. */
void latt_error_destroy(struct latt_error *error);

/* Processes */

struct latt_process;

/** Pins a process, given its id or that of any of its threads, and checks that we may read it. */
struct latt_error *latt_process_open(pid_t pid, struct latt_process **ret);
/** Accepts NULL. Close its attachments first. */
void latt_process_close(struct latt_process *process);
/** The process's id, even if it was opened by a thread's. */
pid_t latt_process_pid(const struct latt_process *process);

struct latt_start_opts {
	size_t size;
	uint32_t flags;	     /**< LATT_ASSUME_SECCOMP_OK */
	uint32_t timeout_ms; /**< For each wait but that for the loader. The default is 5,000. */
	/** Runs in the child, before exec: for its signals, descriptors, directory or environment.
	 */
	void (*prepare)(void *context);
	void *context;
};

/**
 * Starts a command, which is sought as execvp() does, and holds it before its first constructor:
 * its libraries are loaded, and only glibc is initialised. Every call works on it meanwhile.
 *
 * It refuses a program that is static, not glibc's, or setuid. The process is the caller's child,
 * to be waited for once it has been released. Until then it ends if it is closed, or the caller
 * dies.
 */
struct latt_error *latt_process_start(const char *const *argv, const struct latt_start_opts *opts,
				      struct latt_process **ret);
/** Lets it run, as soon as its tools have had their replay. On failure it is still held. */
struct latt_error *latt_process_release(struct latt_process *process);

/* Inspection. What is unknown is NULL, LATT_UNKNOWN or address 0, and `incomplete` says why. */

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
};

struct latt_running_tool {
	const char *name;
	bool kept; /**< It outlives its client. */
};

struct latt_gap {
	const char *part;
	const char *reason;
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

/** An empty list may be NULL. */
struct latt_gpu {
	bool has_rocr; /**< Only then are there agents, queues and code objects. */
	size_t agent_count;
	const struct latt_gpu_agent *const *agents;
	size_t queue_count;
	const struct latt_gpu_queue *const *queues;
	size_t code_object_count;
	const struct latt_gpu_code_object *const *code_objects;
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

/* Bindings and probe points. A `library` is a path, a file name, a soname or a stem such as "libc",
 * and means each library that has it. These calls only read. */

/** A slot in which the loader puts what an imported symbol means. */
struct latt_binding {
	const char *name; /**< Demangled. */
	const char *symbol, *version;
	const char *kind; /**< "function", "data", "tls" or NULL */
	const char *relocation;
	uint64_t slot;
	/** "bound", "lazy", "copied", "unresolved", "wrapped" by our agent, or "changed" by others
	 */
	const char *state;
	uint64_t address;	/**< What the slot holds; for a copy, the original. */
	const char *library;	/**< Where that is. */
	const char *target;	/**< What is there, if that is another symbol. Demangled. */
	const char *defined_in; /**< Whose definition the loader has taken, or will take. */
	size_t hidden_count;
	const char *const *hidden; /**< The libraries whose definitions that one interposes. */
};

struct latt_importer {
	const char *path;
	int64_t namespace_id;
	size_t binding_count;
	const struct latt_binding *const *bindings; /**< By name. */
};

struct latt_bindings {
	size_t library_count;
	const struct latt_importer *const *libraries;
	size_t incomplete_count;
	const struct latt_gap *const *incomplete;
};

/** If `library` is NULL, those of the program. */
struct latt_error *latt_bindings(struct latt_process *process, const char *library,
				 struct latt_bindings **ret);
/** Frees them and all that they point to. Accepts NULL. */
void latt_bindings_destroy(struct latt_bindings *bindings);

/** An SDT probe point. */
struct latt_probe {
	const char *provider, *name, *library;
	uint64_t address;
	const char *function;  /**< Demangled. */
	const char *arguments; /**< As its note has them, such as "-4@%edi 8@%rsi". */
	uint64_t semaphore;    /**< 0 for none. */
	int64_t listeners;     /**< The semaphore's value. */
};

struct latt_probes {
	size_t probe_count;
	const struct latt_probe *const *probes;
	size_t incomplete_count;
	const struct latt_gap *const *incomplete;
};

/** If `library` is NULL, those of all. */
struct latt_error *latt_probes(struct latt_process *process, const char *library,
			       struct latt_probes **ret);
/** Frees them and all that they point to. Accepts NULL. */
void latt_probes_destroy(struct latt_probes *probes);

/* Stacks */

struct latt_frame {
	uint64_t pc; /**< Where it goes on; so in all but the innermost, a return address. */
	const char *function; /**< Demangled. */
	const char *library;
	int64_t offset; /**< Of `pc`, as the library's file has it. */
	const char *file;
	int64_t line;
	bool inlined; /**< Into the next frame, whose `pc` it shares. */
	bool signal;  /**< The kernel's: the frame before handles a signal, which stopped the next.
		       */
};

struct latt_wait {
	const char *call; /**< The system call, if we know its name. */
	/** "mutex", "rwlock", "stream", "join", "condition", "semaphore", "barrier", "futex",
	 * "read", "write", "accept", "connect", "file_lock", "poll", "sleep", "child", "signal" or
	 * NULL. */
	const char *kind;
	uint64_t address;   /**< Of the lock, or of the futex. */
	const char *symbol; /**< The variable there, as "name" or "name+0x28". */
	int64_t owner;	    /**< The thread that holds the lock, or that is to be joined. */
	int64_t fd;
	const char *file; /**< What that descriptor is open on. */
};

struct latt_stack {
	pid_t tid;
	const char *name;
	const char *state;
	size_t group; /**< Equal stacks have one number, and one list. The first thread's is 0. */
	size_t frame_count;
	const struct latt_frame *const *frames; /**< Innermost first. */
	const char *incomplete;			/**< Why frames may be missing; or NULL. */
	const struct latt_wait *wait;		/**< NULL unless it is blocked in a system call. */
};

/** Each thread waits, with no timeout, for the next; and the last for the first. */
struct latt_deadlock {
	size_t count;
	const pid_t *tids;
};

struct latt_stacks {
	size_t thread_count;
	const struct latt_stack *const *threads;
	size_t group_count;
	size_t deadlock_count;
	const struct latt_deadlock *const *deadlocks;
	int64_t hold_ns; /**< The longest that we held a thread; 0 if we stopped none. */
	size_t incomplete_count;
	const struct latt_gap *const *incomplete;
};

enum {
	LATT_STACKS_CONSISTENT = 1 << 0, /**< All as they were at one instant. */
	LATT_STACKS_NO_STOP = 1 << 1,	 /**< Stop no thread, even if frames are then missing. */
};

struct latt_stacks_opts {
	size_t size;
	uint32_t flags;	     /**< At most one of the LATT_STACKS_* bits. */
	uint32_t timeout_ms; /**< For all of it. The default is 5,000. */
	int64_t tid;	     /**< Just this thread. The default is all. */
};

/**
 * Unwinds the process's threads. It runs no code there, and traces a thread, for a moment, only if
 * there is no gentler way. It asks the servers in DEBUGINFOD_URLS for missing debug files.
 */
struct latt_error *latt_stacks(struct latt_process *process, const struct latt_stacks_opts *opts,
			       struct latt_stacks **ret);
/** Frees them and all that they point to. Accepts NULL. */
void latt_stacks_destroy(struct latt_stacks *stacks);

/* Variables and memory */

enum latt_value_kind {
	LATT_VALUE_UNKNOWN,  /**< `text` says why. */
	LATT_VALUE_SIGNED,   /**< `integer`. `text` may be a character, or errno's name. */
	LATT_VALUE_UNSIGNED, /**< Likewise. */
	LATT_VALUE_BOOLEAN,  /**< `integer` */
	LATT_VALUE_ENUM,     /**< `integer`, and its name in `text`. */
	LATT_VALUE_REAL,     /**< `real` */
	LATT_VALUE_POINTER,  /**< `integer`. `text` may be the symbol there. */
	LATT_VALUE_STRING,   /**< `text`. `integer` is the pointer to it, or 0 for an array. */
	LATT_VALUE_BYTES,    /**< `count` `bytes`. */
	LATT_VALUE_ARRAY,    /**< `count` `items`. */
	LATT_VALUE_STRUCT,   /**< Likewise, each with a `name`. */
};

struct latt_value {
	enum latt_value_kind kind;
	bool cut; /**< There is more of it than this. */
	const char *name;
	int64_t size; /**< Of its type, in bytes. */
	uint64_t integer;
	double real;
	const char *text;
	size_t count;
	const unsigned char *bytes;
	const struct latt_value *const *items;
};

/** What does not apply is NULL, 0 or LATT_UNKNOWN. */
struct latt_place {
	const char *symbol; /**< As "name" or "name+8". */
	const char *library;
	int64_t namespace_id;
	uint64_t start, end;	   /**< Of the mapping. */
	const char *rights, *name; /**< Its rights, such as "rw-", and its file or label. */
	int64_t stack_of, tls_of;  /**< A thread. */
};

struct latt_reading {
	pid_t tid; /**< 0 unless the expression has a thread-local variable. */
	const char *thread_name;
	const char *type; /**< NULL if no DWARF gives it. */
	uint64_t address; /**< 0 if it is not in memory. */
	const struct latt_value *value;
	const struct latt_place *place; /**< With LATT_PRINT_WHERE. */
};

struct latt_printout {
	size_t reading_count; /**< One; or for a thread-local variable, one for each thread. */
	const struct latt_reading *const *readings;
	const char *library; /**< That of the expression's first name. */
	int64_t namespace_id;
	size_t completion_count;
	const char *const *completions;
	size_t incomplete_count;
	const struct latt_gap *const *incomplete;
};

enum {
	LATT_PRINT_ALL = 1 << 0,      /**< Cut arrays and strings much later. */
	LATT_PRINT_HEX = 1 << 1,      /**< Characters are numbers, and never strings. */
	LATT_PRINT_WHERE = 1 << 2,    /**< The expression is an address: say what is there. */
	LATT_PRINT_COMPLETE = 1 << 3, /**< It is unfinished: give `completions`, and no reading. */
};

struct latt_print_opts {
	size_t size;
	uint32_t flags;	     /**< LATT_PRINT_* bits. */
	uint32_t timeout_ms; /**< For all of it. The default is 5,000. */
	int64_t tid;	     /**< Whose thread-local variables. The default is each thread's. */
	uint64_t dump_size;  /**< If set, the expression is an address: read that many bytes. */
};

/**
 * Evaluates a C expression over the process's global, static and thread-local variables. It
 * neither stops the process nor runs code in it. It asks the servers in DEBUGINFOD_URLS for types.
 */
struct latt_error *latt_print(struct latt_process *process, const char *expression,
			      const struct latt_print_opts *opts, struct latt_printout **ret);
/** Frees it and all that it points to. Accepts NULL. */
void latt_printout_destroy(struct latt_printout *printout);

/* Loading and attaching. The target survives these even if the caller is killed in the middle. */

enum {
	/** Go on under a seccomp filter that cannot be read. If wrong, the target may die. */
	LATT_ASSUME_SECCOMP_OK = 1 << 0,
	/** latt_attach(): leave the tools in. Their events wait for a later latt_attach(). */
	LATT_KEEP = 1 << 1,
	/** latt_attach(): the target's threads wait up to a second for room, rather than drop. */
	LATT_EXACT = 1 << 2,
	/** latt_watch(): also the process's descendants, those there now and those born later. */
	LATT_TREE = 1 << 3,
	/** latt_attach(): each tool gets a loader namespace, and its own copy of all but glibc. */
	LATT_ISOLATE = 1 << 8,
	/**
	 * latt_attach(): start the tools afresh in each new child, and after each exec. Those wait
	 * for latt_attachment_next(), and are traced for a moment by a thread of the library's. The
	 * stream lasts until the last process has exited. Not with LATT_KEEP.
	 */
	LATT_FOLLOW = 1 << 12,
};

struct latt_opts {
	size_t size;
	uint32_t flags;	     /**< LATT_* bits; those that a call does not know are refused. */
	uint32_t timeout_ms; /**< For each wait on the target. The default is 5,000. */
};

struct latt_load_result {
	size_t size; /**< Set by the caller. */
	uint64_t bias;
	int64_t hold_ns; /**< The longest that we held one of its threads; 0 if we needed none. */
	bool by_memfd;	 /**< The target could not open the file, so it was given a copy. */
	bool already_loaded; /**< The same build was there, so no constructor ran. */
};

/**
 * Loads a shared library, with whatever it needs, and returns when its constructors have run. They
 * run on a thread of ours. `path` is as the caller sees it. `result` may be NULL.
 */
struct latt_error *latt_load(struct latt_process *process, const char *path,
			     const struct latt_opts *opts, struct latt_load_result *result);

struct latt_attachment;

/**
 * Starts tools, all of them or none. Each is a bundled tool's name or a path with a slash in it,
 * and may be followed by ":key=value,key=value". If there are none, or all of them were left in by
 * LATT_KEEP, the attachment reads on from what the kept tools have sent.
 *
 * Without LATT_KEEP the tools also finish if the caller dies.
 */
struct latt_error *latt_attach(struct latt_process *process, const char *const *tools,
			       size_t tool_count, const struct latt_opts *opts,
			       struct latt_attachment **ret);

enum {
	LATT_WATCH_NAMESPACES = 1 << 0,
	LATT_WATCH_LIBRARIES = 1 << 1,
	LATT_WATCH_TLS = 1 << 2,
	LATT_WATCH_THREADS = 1 << 3,
	LATT_WATCH_PROCESSES = 1 << 4, /**< Forks. An exec or exit always comes. */
};

struct latt_watch_opts {
	size_t size;
	uint32_t flags;	     /**< LATT_TREE */
	uint32_t timeout_ms; /**< For a program that is still starting. The default is 5,000. */
	uint64_t events;     /**< LATT_WATCH_* bits; the default is all. */
	/** "uprobe_multi", "uprobe", "breakpoint" or "snapshots". The default is the best that
	 * works. */
	const char *route;
};

/**
 * Replays the process's namespaces, libraries, TLS modules and threads, and then reports each
 * change, also after exec. Nothing is loaded into it, and it is not stopped. With no right to use
 * BPF it compares snapshots, and each replay's end says what those can miss.
 */
struct latt_error *latt_watch(struct latt_process *process, const struct latt_watch_opts *opts,
			      struct latt_attachment **ret);

enum {
	LATT_PROFILE_WALL = 1 << 0, /**< Elapsed time, so blocked threads count too. */
};

struct latt_profile_opts {
	size_t size;
	uint32_t flags;	    /**< LATT_PROFILE_WALL */
	uint32_t frequency; /**< Samples a second of each thread. The default is 99. */
	/** "perf" or "ptrace". The default is the first that works. */
	const char *route;
};

/**
 * Samples the stacks of the process, and of the threads and children that it starts from now on.
 * Nothing is loaded into it, and it gets no signal. The events are pieces, to be added up. By
 * ptrace, a thread of the library's stops each running thread for a moment.
 */
struct latt_error *latt_profile(struct latt_process *process, const struct latt_profile_opts *opts,
				struct latt_attachment **ret);

enum {
	/** One snapshot of a `heap` that is there already, ranked by growth; then it ends. */
	LATT_TALLY_SNAPSHOT = 1 << 20,
};

struct latt_tally_opts {
	size_t size;
	/** That, LATT_KEEP, LATT_FOLLOW and LATT_ASSUME_SECCOMP_OK. */
	uint32_t flags;
	uint32_t timeout_ms;
	const char *tool; /**< "heap", "io", "locks" or "functions" */
	/** On its memory in the process. The default is 256 MiB, or less if a cgroup is tight. */
	uint64_t limit_bytes;
	uint64_t sample_bytes; /**< For "heap": count about one block in so many bytes. */
	uint64_t every_ms;     /**< For "heap": take a snapshot that often. */
	const char *functions; /**< For "functions": a pattern, as "MPI_*,read". */
	/** Likewise: "wrappers", which is the default, "entries", "instrumentation" or "uprobes".
	 */
	const char *route;
};

/**
 * Starts a bundled tool that counts by stack, or joins the one that is there. The events are as
 * from latt_profile(), with snapshots among them. `process` must outlive the attachment.
 */
struct latt_error *latt_tally(struct latt_process *process, const struct latt_tally_opts *opts,
			      struct latt_attachment **ret);

/** For poll() and the like: it becomes readable when latt_attachment_next() should be called. */
int latt_attachment_fd(const struct latt_attachment *attachment);

/**
 * The next event, valid until the next call, or NULL if there is none now. It never blocks. Call it
 * until it returns NULL before you wait on the descriptor.
 */
const struct latt_event *latt_attachment_next(struct latt_attachment *attachment);

/**
 * Asks for the attachment's own tools to finish; their last events still come. One that reads on,
 * or watches, ends after what has been sent so far. It never blocks.
 */
void latt_attachment_stop(struct latt_attachment *attachment);

/**
 * Whether no more events will come: the tools have finished, or the target exited or ran exec. A
 * watch ends when it has been stopped, or its last process has exited.
 */
bool latt_attachment_has_ended(const struct latt_attachment *attachment);

/** Whether its tools were left in by LATT_KEEP and still run, so that they will outlast it. */
bool latt_attachment_is_kept(const struct latt_attachment *attachment);

/**
 * Stops the attachment, discards unread events, and waits until its tools have finished and, if
 * they were the last, our thread has gone. It is freed even on error. Accepts NULL.
 */
struct latt_error *latt_attachment_close(struct latt_attachment *attachment);

/**
 * Finishes the tool of that name, or all tools if `tool` is NULL, whoever started them; with
 * LATT_KEEP, only among those that were kept. It works
 * while a debugger is attached. Fails with LATT_ERROR_NOT_FOUND if there was none. `count_ret` may
 * be NULL.
 */
struct latt_error *latt_detach(struct latt_process *process, const char *tool,
			       const struct latt_opts *opts, size_t *count_ret);

/* Diagnosis */

/** A `status` is "ok", "limited" or "failed". */
struct latt_check {
	const char *name, *status;
	const char *detail;  /**< For a refusal, the message with which the calls above give it. */
	const char *command; /**< For a shell: what would fix it. NULL if no one command would. */
};

struct latt_verdict {
	const char *verb, *status;
	size_t cause_count;
	const struct latt_check *const *causes;
};

struct latt_diagnosis {
	size_t check_count;
	const struct latt_check *const *checks;
	size_t verdict_count;
	const struct latt_verdict *const *verdicts;
};

enum {
	/** latt_doctor(): the process stands for any of the caller's, so what is peculiar to it is
	 * left out, and Yama is judged as for a process that the caller did not start. */
	LATT_TYPICAL = 1 << 16,
};

/**
 * Makes the checks of the calls above, and stops short of their work. It takes an id, since being
 * unable to open the process is a finding too. It loads nothing, but traces and probes the process
 * for a moment, and stops a thread if its seccomp filter has to be read.
 */
struct latt_error *latt_doctor(pid_t pid, const struct latt_opts *opts,
			       struct latt_diagnosis **ret);
/** Frees it and all that it points to. Accepts NULL. */
void latt_diagnosis_destroy(struct latt_diagnosis *diagnosis);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
