/** @file
 * Events, as tools see them inside a process and as clients read them outside it.
 *
 * A kind keeps its number and struct latt_event keeps its size. Later versions add kinds, and
 * members at the end of a kind's own, so ignore kinds that you do not know.
 */
#ifndef LATEATTACH_EVENT_H
#define LATEATTACH_EVENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** An int64_t member holds this when its value is not known. */
#define LATT_UNKNOWN INT64_MIN

enum latt_event_kind {
	LATT_EVENT_NAMESPACE_CREATE = 1,    /**< loader_namespace */
	LATT_EVENT_NAMESPACE_DESTROY = 2,   /**< loader_namespace */
	LATT_EVENT_LIBRARY_LOAD = 3,	    /**< library: mapped, but perhaps not yet relocated */
	LATT_EVENT_LIBRARY_UNLOAD = 4,	    /**< library: already unmapped */
	LATT_EVENT_TLS_MODULE = 5,	    /**< tls: it ends with its library */
	LATT_EVENT_KEY_CREATE = 6,	    /**< key */
	LATT_EVENT_KEY_DELETE = 7,	    /**< key */
	LATT_EVENT_THREAD_START = 8,	    /**< thread */
	LATT_EVENT_THREAD_EXIT = 9,	    /**< thread */
	LATT_EVENT_REPLAY_END = 10,	    /**< replay_end */
	LATT_EVENT_LOST = 11,		    /**< lost */
	LATT_EVENT_LIBRARY_INIT_BEGIN = 12, /**< library: before its first constructor */
	LATT_EVENT_LIBRARY_INIT_END = 13,   /**< library: after its last */
	LATT_EVENT_LIBRARY_FINI_BEGIN = 14, /**< library: before its first destructor */
	LATT_EVENT_LIBRARY_FINI_END = 15,   /**< library: after its last */
	LATT_EVENT_LOADER_STATE = 16,	    /**< loader_state: the loader has called r_brk */
	LATT_EVENT_THREAD_CREATE = 17,	    /**< thread: beforehand, with the id of the parent */
	/* The kinds below reach clients only. */
	LATT_EVENT_CALL = 18,	      /**< call: from a tool, through latt_forward() */
	LATT_EVENT_LOG = 19,	      /**< log: from latt_log() */
	LATT_EVENT_RECORD = 20,	      /**< record: from latt_emit() */
	LATT_EVENT_PROCESS_EXEC = 21, /**< process_exec: it ends every object, and the tools */
	LATT_EVENT_PROCESS_EXIT = 22, /**< process_exit: likewise */
	/* Tools get these too. */
	LATT_EVENT_PROCESS_FORK = 23,  /**< process_fork: in the parent, afterwards */
	LATT_EVENT_RUNTIME_INIT = 24,  /**< runtime */
	LATT_EVENT_RUNTIME_FINI = 25,  /**< runtime: its library may be unmapped already */
	LATT_EVENT_THREAD_MISSED = 26, /**< thread: latt_on_each_thread() did not reach it */
	LATT_EVENT_PROCESS_PHASE = 27, /**< process_phase: a replay has the current one */
	/* GPUs: see <lateattach/tool_gpu.h>. */
	LATT_EVENT_GPU_AGENT = 28,	   /**< gpu_object: a device, or the host */
	LATT_EVENT_GPU_AGENT_END = 29,	   /**< gpu_object: as its runtime ends */
	LATT_EVENT_GPU_QUEUE_CREATE = 30,  /**< gpu_object */
	LATT_EVENT_GPU_QUEUE_DESTROY = 31, /**< gpu_object */
	LATT_EVENT_GPU_CODE_LOAD = 32,	   /**< gpu_object */
	LATT_EVENT_GPU_CODE_UNLOAD = 33,   /**< gpu_object */
	LATT_EVENT_GPU_ALLOC = 34,	   /**< gpu_object */
	LATT_EVENT_GPU_FREE = 35,	   /**< gpu_object */
	LATT_EVENT_GPU_CALL_ENTER = 36,	   /**< gpu_call */
	LATT_EVENT_GPU_CALL = 37,     /**< gpu_call: as it returns, with the time of its entry */
	LATT_EVENT_GPU_STACK = 38,    /**< gpu_stack */
	LATT_EVENT_GPU_DISPATCH = 39, /**< gpu_kernel */
	LATT_EVENT_GPU_KERNEL = 40,   /**< gpu_kernel: after its end, with the time of its start */
	LATT_EVENT_GPU_COPY = 41,     /**< gpu_copy: likewise */
	LATT_EVENT_GPU_COUNTER = 42,  /**< gpu_counter: from latt_gpu_counter() */
	LATT_EVENT_GPU_RETIRE = 43,   /**< gpu_retire: the call and all its work have ended */
	LATT_EVENT_GPU_RANGE_BEGIN = 44, /**< gpu_range */
	LATT_EVENT_GPU_RANGE_END = 45,	 /**< gpu_range */
	LATT_EVENT_GPU_MARK = 46,	 /**< gpu_range */
	LATT_EVENT_PROFILE = 47,	 /**< profile: for clients only, from latt_profile() */
	/* What runtimes do: see <lateattach/tool_runtime.h>. */
	LATT_EVENT_OPENMP_REGION_ENTER = 48, /**< span */
	LATT_EVENT_OPENMP_REGION = 49,	     /**< span: after its end, with the time of its start */
	LATT_EVENT_MPI_CALL = 50,	     /**< span: likewise */
	LATT_EVENT_PERFSTUBS_TIMER = 51,     /**< span: likewise */
	LATT_EVENT_PERFSTUBS_COUNTER = 52,   /**< counter */
	LATT_EVENT_ROLE_TAKE = 53,	     /**< role */
	LATT_EVENT_ROLE_DROP = 54,	     /**< role */
	LATT_EVENT_OBJECT_CREATE = 55,	     /**< object */
	LATT_EVENT_OBJECT_DESTROY = 56,	     /**< object */
};

/** How far a process has come. It only moves on. */
enum latt_phase {
	LATT_PHASE_UNKNOWN,
	LATT_PHASE_LOADING, /**< No constructor has run but glibc's. */
	LATT_PHASE_CONSTRUCTORS,
	LATT_PHASE_MAIN,
	LATT_PHASE_EXITING,
};

enum latt_runtime_state {
	LATT_RUNTIME_ABSENT,
	LATT_RUNTIME_UNKNOWN, /**< It is loaded, and we cannot tell more. */
	LATT_RUNTIME_FINALISED,
	LATT_RUNTIME_LOADED, /**< It is not initialised. */
	LATT_RUNTIME_INITIALISED,
};

enum latt_field_type {
	LATT_FIELD_INT = 1, /**< int64_t; LATT_UNKNOWN is shown as null */
	LATT_FIELD_ADDRESS, /**< uint64_t, shown in hexadecimal */
	LATT_FIELD_STRING,  /**< any bytes up to a NUL; NULL is shown as null */
	LATT_FIELD_REAL,    /**< double; what is not finite is shown as null */
};

/** One named value of a tool's own record. It does not grow. */
struct latt_field {
	const char *name;
	enum latt_field_type type;
	union {
		int64_t integer;
		uint64_t address;
		const char *string;
		double real;
	};
};

/** The most fields that one record can have. */
#define LATT_MAX_FIELDS 32

struct latt_event {
	enum latt_event_kind kind;
	bool replayed;	  /**< The object was there before the subscription. */
	bool ours;	  /**< The object belongs to lateattach, or is a tool's library. */
	uint64_t id;	  /**< Names the object at birth and death. Never reused; 0 for none. */
	int64_t time_ns;  /**< CLOCK_MONOTONIC, or LATT_UNKNOWN for what predates the agent. */
	uint64_t seq;	  /**< Clients only: the position in the stream, from 1. */
	int64_t pid;	  /**< Clients only: the process that it is about. */
	const char *tool; /**< Clients only: the tool that sent it, or NULL. */
	union {
		struct {
			int64_t id; /**< The loader's Lmid_t. */
		} loader_namespace;
		struct {
			const char *path; /**< Empty for the vDSO on glibc 2.17. */
			uint64_t bias;
			int64_t namespace_id;
			const char *build_id; /**< Hexadecimal, or NULL. */
		} library;
		struct {
			int64_t module;
			int64_t size;
			int64_t library; /**< The id of the library that it belongs to. */
		} tls;
		struct {
			int64_t key;
			uint64_t destructor; /**< 0 for none. */
		} key;
		struct {
			int64_t tid; /**< As the receiver sees it, or LATT_UNKNOWN. */
			const char *role;
			uint64_t pthread;	/**< 0 for a thread that glibc did not make. */
			uint64_t start_routine; /**< Likewise, and for the main thread. */
			const char *reason;	/**< Only when it was missed. */
		} thread;
		struct {
			/** Why the replay lacks something, or NULL if it is whole. */
			const char *incomplete;
			/** How a watch sees the loader; NULL for tools. */
			const char *route;
			/**
			 * How each kind of GPU object is replayed: "complete", "adopted" at its
			 * next use, or "unavailable". As "hsa.agents=complete,hsa.queues=complete";
			 * or NULL.
			 */
			const char *gpu;
		} replay_end;
		struct {
			const char *state; /**< "add" or "delete" beforehand, then "consistent". */
		} loader_state;
		struct {
			const char *function;
			int64_t tid;
			int64_t duration_ns; /**< LATT_UNKNOWN if it was not seen to return. */
		} call;
		struct {
			int64_t count;
		} lost;
		struct {
			const char *message;
		} log;
		struct {
			const char *name;
			const struct latt_field *fields;
			size_t field_count;
		} record;
		struct {
			const char *exe;
		} process_exec;
		struct {
			int64_t status; /**< LATT_UNKNOWN if killed, or if we cannot tell. */
			int64_t signal; /**< LATT_UNKNOWN if not killed, or likewise. */
		} process_exit;
		struct {
			int64_t child; /**< As the receiver sees it, or LATT_UNKNOWN. */
		} process_fork;
		struct {
			const char *name; /**< "loading", "constructors", "main" or "exiting" */
		} process_phase;
		struct {
			const char *name;	    /**< Such as "mpi". */
			const char *version;	    /**< NULL if it is unknown. */
			const char *implementation; /**< Such as "mpich". */
			int64_t library;	    /**< The id of the library that holds it. */
			int64_t rank, size;	    /**< In MPI_COMM_WORLD. */
			uint64_t api;		    /**< The table that it has announced, or 0. */
		} runtime;
		struct {
			/** Where the runtime gives none, the place of `code`: "libm.so.6+0x1a2b".
			 */
			const char *name;
			int64_t tid;
			uint64_t code;	     /**< A region's body, or else where it was begun. */
			int64_t duration_ns; /**< LATT_UNKNOWN unless it was seen to end. */
		} span;
		struct {
			const char *name; /**< As a span's. */
			int64_t tid;
			double value;
		} counter;
		struct {
			int64_t runtime; /**< The id of the runtime that has announced it. */
			int64_t tid;
			const char *name;
		} role;
		struct {
			int64_t runtime; /**< Likewise. */
			uint64_t handle;
			const char *type, *name; /**< Either may be NULL. */
		} object;
		struct {
			/** The samples since the last piece, as a .pb.gz file in base64. */
			const char *pprof;
			/** If it is not 0, this is no piece but a whole snapshot, counted from 1.
			 */
			int64_t snapshot;
		} profile;
		/* Below, `agent`, `queue`, `range` and the like hold the id of that thing's event.
		 */
		struct {
			const char *runtime;
			uint64_t handle;     /**< Of code or an allocation, its address. */
			const char *name;    /**< An agent's; or the URI that code came from. */
			const char *type;    /**< An agent's: "gpu", "cpu" or "other". */
			int64_t size;	     /**< In bytes; a queue's in packets. */
			int64_t agent;	     /**< Not for an agent. */
			int64_t correlation; /**< An allocation's. */
		} gpu_object;
		struct {
			const char *runtime;
			const char *function; /**< It stays valid for good. */
			int64_t correlation;  /**< Names this call. It is also the event's id. */
			int64_t parent;	      /**< That of the call which made it. */
			int64_t tid;
			int64_t duration_ns; /**< Not at entry. */
			int64_t result;	     /**< As an int, which a status is. Not at entry. */
		} gpu_call;
		struct {
			int64_t correlation;
			int64_t tid;
			const char *frames; /**< Addresses, innermost first: "0x1a2b 0x3c4d". */
		} gpu_stack;
		struct {
			const char *runtime;
			const char *name;    /**< Demangled. */
			int64_t correlation; /**< Of the outermost call that launched it. */
			int64_t tid;
			int64_t queue, agent;
			int64_t packet;		   /**< Its position in the queue. */
			int64_t range;		   /**< The thread's innermost, at the launch. */
			int64_t duration_ns;	   /**< Not at dispatch. */
			int64_t grid[3], group[3]; /**< In work-items. Only at dispatch. */
		} gpu_kernel;
		struct {
			const char *runtime;
			int64_t correlation;
			int64_t tid;
			int64_t bytes;
			int64_t from, to; /**< Agents. */
			int64_t range;
			int64_t duration_ns;
		} gpu_copy;
		struct {
			int64_t correlation;
			const char *name;
			int64_t value;
		} gpu_counter;
		struct {
			int64_t correlation;
		} gpu_retire;
		struct {
			const char *name; /**< Not at its end, which has the same id. */
			int64_t tid;
			int64_t parent;	     /**< The range around it. Not at its end. */
			int64_t duration_ns; /**< Only at its end. */
		} gpu_range;
		uint64_t reserved[18]; /**< Room for later members. */
	};
};

#endif
