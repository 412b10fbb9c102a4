// The kernel's side of one watch, as the watcher sees it: a ring of records and a table of
// processes. The programs behind them are its own, or else a broker's.
#pragma once

#include "libattach/probes/programs.h"

// Returns false to be given no more for now.
typedef bool record_handler(void *context, const struct watch_record *record);

struct kernel {
	struct programs programs;
	bool brokered;
	int broker; // Readable once the broker has gone.
	struct ring_buffer *ring;
	int ring_fd;
	struct watch_control *control;
	record_handler *handle;
	void *context;
};

// As programs_init().
struct latt_error *kernel_init(struct kernel *kernel, enum loader_program likely,
			       bool follows_children, record_handler *handle, void *context);
void kernel_deinit(struct kernel *kernel);

bool kernel_has_lost_broker(const struct kernel *kernel);

// Hands records over. Returns true if it came to the end of those that are ready.
bool kernel_read(struct kernel *kernel);
// Asks to be woken through `ring_fd`. Returns false if a record is there, or on its way, already.
bool kernel_prepare_to_sleep(struct kernel *kernel);

// As in `enum table_op`. These return 0 or an errno value: EACCES if a broker finds that we may not
// trace the process, and EAGAIN if it changed meanwhile.
int kernel_add_process(const struct kernel *kernel, pid_t pid, const struct watch_layout *layout);
int kernel_renew_process(const struct kernel *kernel, pid_t pid);
int kernel_set_layout(const struct kernel *kernel, pid_t pid, const struct watch_layout *layout);
void kernel_remove_process(const struct kernel *kernel, pid_t pid);

// Returns false if the process is not watched, as after its exit.
bool kernel_read_state(const struct kernel *kernel, pid_t pid, struct watch_state *ret);
bool kernel_read_layout(const struct kernel *kernel, pid_t pid, struct watch_layout *ret);
// Returns memory to be freed, or NULL if there are none.
pid_t *kernel_list_processes(const struct kernel *kernel, size_t *count_ret);
