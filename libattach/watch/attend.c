#include "libattach/watch/attend.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "libattach/base/clock.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/threads/phase.h"
#include "libattach/threads/threads.h"
#include "libattach/watch/census.h"

// After this we take the best snapshot to be had, of a list that never rests or is damaged.
#define SETTLE_PATIENCE_NS (300 * NS_PER_MS)

bool attend_is_waiting(const struct member *member)
{
	return !member->gone && (member->due || member->needs_probes);
}

static bool has_waited(const struct member *member, int64_t duration_ns)
{
	return member->due && clock_now_ns() - member->due_since_ns > duration_ns;
}

// What we read of the process is no use while records are on their way that come before it.
static bool has_unread(const struct member *member, bool passes_too)
{
	struct watch_state state;
	return member->tracked &&
	       (!kernel_read_state(&member->context->kernel, member->pid, &state) ||
		state.born_ns != member->born_ns || state.exit_dropped ||
		state.execs != member->execs || (passes_too && state.passes != member->passes));
}

// The memory that a child of vfork() has left lives on as its parent's. But the child's own is then
// laid out afresh, and has nothing, or something else, at that address.
static bool has_left_program(const struct member *member)
{
	const struct fate *fate = &member->fate;
	uint64_t then, now;
	return pread(fate->memory, &then, sizeof(then), (off_t)fate->address) != sizeof(then) ||
	       !READ_VALUE(&member->process->reader, fate->address, &now) || now != then;
}

static void check_fate(struct member *member)
{
	if (member->fate.memory < 0)
		return;
	if (process_has_exited(member->process)) {
		// The kernel's record comes sooner, unless the exit had begun as we added it.
		struct latt_event event = fate_read_exit(member->process);
		if (!has_unread(member, true))
			member_on_exit(member, &event);
	} else if (!member->tracked && has_left_program(member) &&
		   task_has_memory(member->process, member->pid)) {
		AUTO_FREE char *exe = file_read_link(member->process->directory, "exe");
		member_on_exec(member, LATT_UNKNOWN, exe);
	}
}

static struct latt_error *read_process(struct member *member)
{
	if (!member->process) {
		TRY(latt_process_open(member->pid, &member->process));
		// Its number could have gone to another since the record of its birth.
		if (has_unread(member, false)) {
			latt_process_close(member->process);
			member->process = NULL;
			return error_create(LATT_ERROR_NO_PROCESS, "it has moved on");
		}
	}
	struct loader *loader = &member->loader;
	loader_deinit(loader);
	struct latt_error *error = loader_init(loader, member->process);
	struct modules modules;
	if (!error && member->fate.memory < 0)
		error = fate_init(&member->fate, member->process);
	if (!error)
		error = modules_init(&modules, loader);
	if (error) {
		loader->process = NULL;
		return error;
	}
	member->thread_source = calibrate_threads(&modules);
	modules_deinit(&modules);
	return NULL;
}

static void take_failure(struct member *member, struct latt_error *error)
{
	enum latt_error_code code = latt_error_code(error);
	if (code == LATT_ERROR_NO_PROCESS && !member->tracked &&
	    (!member->process || process_has_exited(member->process))) {
		struct latt_event event = fate_exit_event(clock_now_ns(), NULL);
		if (member->process)
			event = fate_read_exit(member->process);
		member_on_exit(member, &event);
	} else if (code != LATT_ERROR_NO_PROCESS) {
		member->due = GREATER(member->due, DUE_RESYNC);
		member->needs_probes = false;
		member->route = member->tracked ? ROUTE_TRACEPOINTS : ROUTE_SNAPSHOTS;
		member_give_up(member, clock_now_ns(), latt_error_message(error));
		// We watch only what we could trace, and an exec can end that.
		if (code == LATT_ERROR_PERMISSION || !member->tracked)
			member_leave(member);
	}
	latt_error_destroy(error);
}

static uint64_t find_r_brk(const struct loader *loader)
{
	return read_word_or_0(&loader->process->reader,
			      loader->layout.r_debug + offsetof(struct r_debug, r_brk));
}

static bool is_still_loading(const struct loader *loader)
{
	if (loader->kind == LIBC_GLIBC)
		return loader->result == WALK_DONE && !phase_is_past_loading(loader);
	return loader->kind != LIBC_STATIC && (!loader->count || !find_r_brk(loader));
}

static struct watch_layout layout_of(const struct loader *loader, uint64_t r_brk)
{
	const struct glibc_layout *glibc = &loader->layout;
	return (struct watch_layout){
		.r_debug = r_brk ? (int64_t)(glibc->r_debug - r_brk) : 0,
		.rtld_global = (int64_t)(glibc->rtld_global - r_brk),
		.load_count = loader->load_count ? (int64_t)(loader->load_count - r_brk) : 0,
		.namespace_stride = glibc->namespace_stride,
		.link_map_phdr = glibc->link_map_phdr,
		.link_map_tls_image = glibc->link_map_tls_image,
		.pthread_start_routine = glibc->pthread_start_routine,
	};
}

static void note_quiet_births(struct member *member)
{
	struct watch_state state;
	if (!kernel_read_state(&member->context->kernel, member->pid, &state) ||
	    state.quiet_births < member->quiet_births)
		return;
	member->untold_births += state.quiet_births - member->quiet_births;
	member->quiet_births = state.quiet_births;
	member->hushes = state.hushes;
}

// Returns false if it is to be tried again.
static bool track(struct member *member)
{
	const struct kernel *kernel = &member->context->kernel;
	int error = member->tracked ? kernel_renew_process(kernel, member->pid)
				    : kernel_add_process(kernel, member->pid, &member->layout);
	// With EEXIST, the kernel added it just after we had listed it.
	if (error == EEXIST || error == EAGAIN)
		return false;
	if (error) {
		member->why_no_probes =
			error == EACCES
				? error_create(LATT_ERROR_PERMISSION,
					       "the broker does not find process %d ours to watch; "
					       "watch it by its own id",
					       member->pid)
				: error_from_errno(error,
						   "the kernel cannot watch it, or one more than "
						   "%d processes",
						   WATCH_MAX_PROCESSES);
		member_untrack(member);
		return true;
	}
	if (kernel->brokered)
		note_quiet_births(member);
	if (member->tracked)
		return true;
	member->tracked = !has_left_program(member);
	if (!member->tracked)
		kernel_remove_process(kernel, member->pid);
	return member->tracked;
}

static void tell_route(struct member *member)
{
	char text[1024];
	const struct latt_error *cause = member->why_no_probes;
	snprintf(text, sizeof(text), "the route is now %s%s%s", route_name(member->route),
		 cause ? ", which may miss short-lived libraries: " : "",
		 cause ? latt_error_message(cause) : "");
	member_tell(member, &(struct latt_event){ LATT_EVENT_LOG, .time_ns = clock_now_ns(),
						  .log.message = text });
}

// The old probes go only when the new ones are in. A pass that is made twice changes nothing.
//
// They go even if there are no new ones. A uprobe_multi seems to outlast the main thread, but the
// kernel takes it out as soon as anybody ends a probe of the same instruction, in any process.
static void replace_probes(struct member *member, uint64_t r_brk)
{
	struct watch_context *context = member->context;
	struct descriptors probes = { 0 };
	enum route route = r_brk ? context->route : ROUTE_TRACEPOINTS, before = member->route;
	struct latt_error *error =
		r_brk ? route_arm(&context->kernel, &member->loader, r_brk, &route, &probes) : NULL;
	const struct latt_process *process = member->process;
	// Nothing holds of a process that is in the middle of an exec or exit, as a child often is.
	member->needs_probes = has_left_program(member) || has_unread(member, false) ||
			       (error && member->born_ns && before != ROUTE_SNAPSHOTS &&
				!has_waited(member, SETTLE_PATIENCE_NS));
	// A uprobe lasts no longer than its thread, whose exit we may have been told of already.
	pid_t anchor = probes.count && route != ROUTE_BREAKPOINT ? process->live_tid : 0;
	struct task_stat stat;
	member->needs_probes |= anchor && (!task_read_stat(process, anchor, &stat) || stat.exiting);
	if (member->needs_probes) {
		closer_take(&context->closer, &probes);
		latt_error_destroy(error);
		return;
	}
	closer_take(&context->closer, &member->probes);
	member->probes = probes;
	// They went in one by one, so the passes so far may have gaps between them.
	member_want_picture(member, DUE_CATCH_UP);
	member->why_no_probes = error;
	member->route = error ? ROUTE_SNAPSHOTS : route;
	member->anchor = anchor;
	if (member->route != before && member->due < DUE_RESYNC)
		tell_route(member);
}

static void place_probes(struct member *member)
{
	uint64_t r_brk = member->loader.layout.r_debug ? find_r_brk(&member->loader) : 0;
	latt_error_destroy(member->why_no_probes);
	member->why_no_probes = NULL;
	member->layout = layout_of(&member->loader, r_brk);
	member_want_picture(member, DUE_CATCH_UP);
	if (member->context->has_kernel && !track(member))
		return;
	member->needs_probes = false;
	census_call_roll(member);
	if (member->tracked)
		replace_probes(member, r_brk);
	else
		member->route = ROUTE_SNAPSHOTS;
}

static const char *gap_in(const struct loader *loader, bool settled)
{
	if (loader->result != WALK_DONE)
		return "the loader's list of libraries is damaged";
	if (is_still_loading(loader))
		return "it is still loading the libraries that it starts with";
	return settled ? NULL : "the loader was never seen at rest";
}

static void take_snapshot(struct member *member)
{
	struct loader *loader = &member->loader;
	const struct latt_process *process = member->process;
	if (has_unread(member, true) || !census_roll_is_ready(member))
		return;
	if (!loader->settled || !loader->change_count || !loader_is_unchanged(loader))
		latt_error_destroy(loader_read_libraries(loader));
	struct settlement settlement = { clock_now_ns(), false,
					 read_word_or_0(&process->reader, loader->load_count) };
	settlement.gap = gap_in(loader, loader->settled && loader_is_unchanged(loader));
	if (settlement.gap && !has_waited(member, SETTLE_PATIENCE_NS))
		return;
	struct thread_entry main_thread;
	if (member->newborn && threads_find_entry(loader, member->pid, &main_thread))
		settlement.main_pthread = main_thread.pthread;
	// A pass may be half read, and its end is still to find it.
	struct picture picture = { 0 }, pass = member->picture;
	picture_from_loader(&picture, loader, &member->registry);
	if (has_unread(member, true) || has_left_program(member)) {
		picture_clear(&picture);
		return;
	}
	member->picture = picture;
	member_settle(member, &settlement);
	member->picture = pass;
}

static void name_program(struct member *member)
{
	const char *path = member->loader.count ? member->loader.libraries[0].path : NULL;
	if (!member->exe && path)
		member->exe = strdup(path);
}

static void compare_snapshots(struct member *member)
{
	const struct loader *loader = &member->loader;
	if (!member->due && (!loader->change_count || !loader_is_unchanged(loader)))
		member_want_picture(member, DUE_CATCH_UP);
	if (member->due)
		take_snapshot(member);
	if (member->tracked || member->due >= DUE_RESYNC || has_left_program(member))
		return;
	census_take_threads(member);
	census_take_children(member, false);
}

// The kernel skips a perf event's program if the thread has preempted some BPF work on its CPU. So
// each time the loader comes to rest, we check that no pass was missed.
static void check_breakpoints(struct member *member)
{
	bool at_rest = member->passes == member->passes_checked;
	member->passes_checked = member->passes;
	if (!at_rest || !member->loader.process || loader_is_unchanged(&member->loader))
		return;
	member->due = DUE_CATCH_UP;
	member->due_since_ns = clock_now_ns();
	take_snapshot(member);
	member->due = DUE_NOTHING;
}

// Returns false if it must wait.
static bool prepare(struct member *member)
{
	struct latt_error *error = read_process(member);
	if (error) {
		take_failure(member, error);
		return false;
	}
	if (is_still_loading(&member->loader) && !has_waited(member, member->context->timeout_ns))
		return false;
	// After an exec, a pass shows that the probes have carried over.
	if (has_unread(member, member->newborn))
		return false;
	name_program(member);
	if (member->needs_probes)
		place_probes(member);
	return !member->needs_probes;
}

void attend(struct member *member, bool periodic)
{
	bool compares = member->route == ROUTE_SNAPSHOTS && member->loader.process &&
			!member->needs_probes && member->due < DUE_RESYNC;
	if (periodic || attend_is_waiting(member))
		check_fate(member);
	if (member->gone)
		return;
	if (compares && !member->needs_probes) {
		if (periodic)
			compare_snapshots(member);
	} else if (attend_is_waiting(member)) {
		if (!has_unread(member, false) && prepare(member))
			take_snapshot(member);
	} else if (periodic && member->route == ROUTE_BREAKPOINT) {
		check_breakpoints(member);
	}
}
