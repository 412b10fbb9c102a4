// The layout table: where one process's glibc keeps what we read and hook. The engine calibrates it
// and hands it to the agent, so it is part of their protocol. What is unknown is 0.
#pragma once

#include <stdint.h>

// What has been the same in every 64-bit glibc since 2.17.
#define GLIBC_NAMESPACES 16
#define GLIBC_KEYS 1024
#define GLIBC_KEYS_PER_BLOCK 32
#define LINK_MAP_REAL 40
#define LINK_MAP_NAMESPACE 48
#define LINK_MAP_INFO 64
#define LINK_MAP_PHDR_TO_PHNUM 16
#define LINK_MAP_PHDR_TO_FLAGS 116
#define LINK_MAP_TLS_IMAGE_TO_SIZE 16
#define LINK_MAP_TLS_IMAGE_TO_OFFSET 40
#define LINK_MAP_TLS_IMAGE_TO_MODULE 48
#define PTHREAD_EXITING_BIT 0x10  // In cancelhandling.
#define PTHREAD_EVENTBUF_NUMBER 8 // td_eventbuf_t.eventnum
#define PTHREAD_EVENTBUF_DATA 16  // td_eventbuf_t.eventdata

// How much of each structure the walkers copy, at most.
#define LINK_MAP_MAX_SIZE 1536
#define PTHREAD_MAX_SIZE 4096

#define NAMESPACE_GLOBAL_SCOPE 16 // _ns_main_searchlist, in a slot of _rtld_global.

// The loader's struct r_scope_elem.
struct glibc_scope {
	struct link_map **list;
	unsigned int count;
};

struct glibc_layout {
	// The loader: addresses, then offsets in struct link_map.
	uint64_t r_debug;
	uint64_t r_brk;
	uint64_t rtld_global; // It begins with the namespace slots.
	uint64_t namespace_stride;
	uint64_t load_lock;
	uint64_t tls_slotinfo_list;
	uint64_t tls_static_size;
	uint64_t tls_static_used;
	uint64_t link_map_phdr;
	uint64_t link_map_tls_image;
	uint64_t link_map_relocated_bit; // The next bit up is l_init_called.

	// Threads: addresses, then offsets in struct pthread.
	uint64_t stack_used;
	uint64_t stack_user;
	uint64_t stack_cache_lock;
	uint64_t thread_count;
	uint64_t keys;
	uint64_t create_event;
	uint64_t death_event;
	uint64_t event_mask;
	uint64_t last_event;
	uint64_t pthread_size;
	uint64_t pthread_dtv;
	uint64_t pthread_list;
	uint64_t pthread_tid;
	uint64_t pthread_cancelhandling;
	uint64_t pthread_specific;
	uint64_t pthread_report_events;
	uint64_t pthread_start_routine;
	uint64_t pthread_eventbuf;
	uint64_t pthread_nextevent;
};

// The text of OP_OPEN.
struct agent_setup {
	struct glibc_layout layout;
	char exe[4096]; // The loader has no name for the program itself.
	uint64_t phase; // An enum latt_phase, as the engine read it.
	uint64_t gate;	// Its struct gate, if the main thread has yet to pass that; else 0.
	uint64_t execve, thread_atexit; // libc's. The second came with glibc 2.18.
};
