// The helper: the code that the engine writes into the landing. A borrowed thread runs just enough
// of it to create the helper thread, which then loads libraries while the whole program runs.
//
// It is linked as one position-independent block with no data and no relocations.
#include <dlfcn.h>
#include <errno.h>
#include <sys/prctl.h>

#include "libattach/core/landing.h"
#include "libattach/core/sys.h"

#define LIBC_DLOPEN_MODE (RTLD_NOW | (int)0x80000000) // With __RTLD_DLOPEN.
// Whoever keeps the loader for longer is in a constructor, and may be waiting for this very thread.
#define LOADER_PATIENCE_MS 50

extern char stub_entry[] __attribute__((visibility("hidden")));
void stub_on_borrowed_thread(void);

static struct landing_kept *kept(void)
{
	return (struct landing_kept *)((uintptr_t)stub_entry + LANDING_KEPT);
}

static struct landing_wiped *wiped(void)
{
	return (struct landing_wiped *)((uintptr_t)stub_entry + LANDING_WIPED);
}

#define FIND(libc, library, name) ((libc)->name = (libc)->libc_dlsym(library, #name))

// Before glibc 2.34, a program may have no libpthread. It then has one thread, at a safe point.
static bool find_thread_calls(struct libc_calls *libc)
{
	if (libc->pthread_create)
		return true;
	void *library = libc->libc_dlopen_mode("libpthread.so.0", LIBC_DLOPEN_MODE);
	return library && FIND(libc, library, pthread_detach) &&
	       FIND(libc, library, pthread_setcancelstate) &&
	       FIND(libc, library, pthread_mutex_trylock) &&
	       FIND(libc, library, pthread_mutex_unlock) && FIND(libc, library, pthread_create);
}

// Likewise libdl, without which a failed load would give no reason.
static bool find_loader_calls(struct courier *courier)
{
	struct libc_calls *libc = &kept()->libc;
	if (libc->dlopen)
		return true;
	if (!courier_enter_loader(courier))
		return false;
	void *library = libc->libc_dlopen_mode("libdl.so.2", LIBC_DLOPEN_MODE);
	if (!library || !FIND(libc, library, dlerror) || !FIND(libc, library, dlclose) ||
	    !FIND(libc, library, dlopen))
		courier_fail(courier, ENOENT, "it cannot load its own libdl.so.2", NULL);
	loader_guard_leave(&courier->guard);
	return libc->dlopen;
}

static void before_fork(void)
{
	fork_gate_before_fork(&wiped()->gate);
}

static void after_fork_in_parent(void)
{
	fork_gate_after_fork_in_parent(&wiped()->gate);
}

typedef void agent_entry(const struct loader_guard *guard);

// Returns the agent's entry if the thread is to become its control thread.
static agent_entry *serve(struct courier *courier)
{
	const struct mailbox_request *request = &courier->request;
	agent_entry *entry = NULL;
	while (!entry && courier_in_visit(courier) && !courier_lease_is_over(courier)) {
		courier_wait(courier, 0, NULL);
		if (!courier_take(courier))
			continue;
		if ((request->op == OP_LOAD && !find_loader_calls(courier)) ||
		    courier_handle(courier)) {
			// Done, or failed.
		} else if (request->op == OP_ENTER_AGENT) {
			entry = (agent_entry *)request->args[0];
		} else if (request->op == OP_BYE) {
			courier_end_visit(courier);
			courier->mailbox->reply.values[0] = true;
		} else {
			courier_fail(courier, ENOSYS, "its helper does not know this request",
				     NULL);
		}
		courier_answer(courier);
	}
	return entry;
}

static void *helper_main(void *unused)
{
	struct landing_wiped *state = wiped();
	const struct libc_calls *libc = &kept()->libc;
	libc->pthread_detach((pthread_t)cpu_pthread_self());
	SYS(prctl, PR_SET_NAME, "lateattach");
	if (!kept()->has_fork_handlers)
		kept()->has_fork_handlers =
			libc->register_atfork(before_fork, after_fork_in_parent, NULL, NULL) == 0;

	struct loader_guard guard = { libc, &state->gate };
	courier_open(&state->courier, &state->mailbox, &guard);
	state->status.helper = HELPER_SERVING;
	agent_entry *entry = serve(&state->courier);
	if (entry)
		state->status.helper = HELPER_IN_AGENT;
	courier_close(&state->courier);
	if (entry)
		entry(&guard);
	state->status.helper = HELPER_NONE;
	return NULL;
}

// Returns whether this thread had it.
static bool release_loader(void)
{
	struct landing_status *status = &wiped()->status;
	if (status->loader_holder != cpu_pthread_self())
		return false;
	status->loader_holder = 0;
	kept()->libc.pthread_mutex_unlock(kept()->libc.load_lock);
	return true;
}

// Before glibc 2.34, pthread_create reads the loader's list of TLS modules with no lock, and aborts
// if a dlopen is just changing it (bug 19329). The program may never do both at once.
static int create_helper(const struct libc_calls *libc)
{
	if (libc->libc_dlopen_mode && loader_guard_poll_lock(libc, LOADER_PATIENCE_MS))
		wiped()->status.loader_holder = cpu_pthread_self();
	pthread_t thread;
	int error = libc->pthread_create(&thread, NULL, helper_main, NULL);
	release_loader();
	return error;
}

// However many engines come at once, one exchange here decides whose helper it is.
void stub_on_borrowed_thread(void)
{
	struct landing_status *status = &wiped()->status;
	struct libc_calls *libc = &kept()->libc;
	uint32_t none = HELPER_NONE;
	// A thread that was called back from the middle is sent here again, only to let go.
	if (release_loader() ||
	    !atomic_compare_exchange_strong(&status->helper, &none, HELPER_STARTING))
		return;
	int *errno_address = libc->errno_location();
	status->saved_errno = *errno_address;
	status->errno_address = errno_address;
	status->error = find_thread_calls(libc) ? create_helper(libc) : ELIBACC;
	if (status->error)
		status->helper = HELPER_NONE;
	*errno_address = status->saved_errno;
	status->errno_address = NULL;
}
