// One watch's programs and maps in the kernel. All of it goes when our descriptors close.
#pragma once

#include "bpf/watch.h"
#include "libattach/base/error.h"
#include "libattach/watch/closer.h"

enum loader_program {
	PROGRAM_MULTI,
	PROGRAM_UPROBE,
	PROGRAM_BREAKPOINT,
	PROGRAM_COUNT,
};

// Returns false to be given no more for now.
typedef bool record_handler(void *context, const struct watch_record *record);

struct kernel {
	struct bpf_object *object;
	struct ring_buffer *ring;
	struct descriptors tracepoints;
	bool has_multi;
	struct bpf_object *later[PROGRAM_COUNT]; // For those that `object` was loaded without.
	int layouts, states, ring_fd;
	struct watch_control *control;
	record_handler *handle;
	void *context;
	size_t records_read;
};

// Loads the programs, and attaches those for threads and processes. An error names the right or
// feature that is missing. It must be deinitialised even so; zeros may be too.
// `likely` is the loader's program to load at once, or PROGRAM_COUNT for the best uprobe's.
struct latt_error *kernel_init(struct kernel *kernel, enum loader_program likely,
			       bool follows_children, record_handler *handle, void *context);
void kernel_deinit(struct kernel *kernel);

// Its descriptor, which stays the kernel's; or -1 with errno set. Each takes the verifier some
// milliseconds, so it is loaded only when it is needed.
int kernel_program(struct kernel *kernel, enum loader_program which);

// Hands records over. Returns true if it came to the end of those that are ready.
bool kernel_read(struct kernel *kernel);
// Asks to be woken through `ring_fd`. Returns false if a record is there, or on its way, already.
bool kernel_prepare_to_sleep(struct kernel *kernel);

// Fails with EEXIST if the process is watched already. Both return 0 or an errno value.
int kernel_add_process(const struct kernel *kernel, pid_t pid, const struct watch_layout *layout);
int kernel_set_layout(const struct kernel *kernel, pid_t pid, const struct watch_layout *layout);
void kernel_remove_process(const struct kernel *kernel, pid_t pid);

// Returns false if the process is not watched, as after its exit.
bool kernel_read_state(const struct kernel *kernel, pid_t pid, struct watch_state *ret);
bool kernel_read_layout(const struct kernel *kernel, pid_t pid, struct watch_layout *ret);
// Returns memory to be freed, or NULL if there are none.
pid_t *kernel_list_processes(const struct kernel *kernel, size_t *count_ret);
