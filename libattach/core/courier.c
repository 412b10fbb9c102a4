#include "libattach/core/courier.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "libattach/core/sys.h"
#include "proto/macros.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

#define ALL_BUT_DOORBELL (~SIGNAL_BIT(DOORBELL_SIGNAL))
#define MEMFD_PATH_SIZE 512

struct text {
	char *at, *end;
};

static void append(struct text *text, const char *more)
{
	while (*more && text->at + 1 < text->end)
		*text->at++ = *more++;
	*text->at = '\0';
}

static void append_number(struct text *text, unsigned int number)
{
	char digits[12] = { 0 };
	char *at = digits + sizeof(digits) - 1;
	do
		*--at = (char)('0' + number % 10);
	while (number /= 10);
	append(text, at);
}

static void renew_lease(struct courier *courier)
{
	courier->lease_end_ns = sys_now_ns() + VISIT_LEASE_MS * NS_PER_MS;
}

void courier_open(struct courier *courier, struct mailbox *mailbox,
		  const struct loader_guard *guard)
{
	sys_set_signal_mask(ALL_BUT_DOORBELL);
	courier->mailbox = mailbox;
	courier->guard = *guard;
	courier->visit = 0;
	courier->memfd_inode = 0;
	courier->dependency_count = 0;
	renew_lease(courier);
	// A request that was left for an earlier thread is not for us.
	mailbox->status.taken = mailbox->request.token;
	mailbox->status.tid = sys_gettid();
}

void courier_close(struct courier *courier)
{
	courier_end_visit(courier);
	courier->mailbox->status.tid = 0;
}

static bool request_is_waiting(struct courier *courier)
{
	const struct mailbox *mailbox = courier->mailbox;
	atomic_thread_fence(memory_order_seq_cst);
	if (mailbox->request.token == mailbox->status.taken)
		return false;
	memcpy(&courier->request, &mailbox->request, sizeof(courier->request));
	return courier->request.checksum == mailbox_checksum(&courier->request);
}

void courier_wait(struct courier *courier, int64_t deadline_ns, bool (*has_work)(void))
{
	if (courier->lease_end_ns && (!deadline_ns || courier->lease_end_ns < deadline_ns))
		deadline_ns = courier->lease_end_ns;
	// The doorbell is held back between the check and the sleep, and only then: glibc's
	// setuid() waits for every thread to handle this signal.
	uint64_t mask = ALL_BUT_DOORBELL;
	sys_set_signal_mask(UINT64_MAX);
	if (!request_is_waiting(courier) && !(has_work && has_work())) {
		int64_t left_ns = deadline_ns - sys_now_ns();
		left_ns = GREATER(left_ns, 0);
		struct timespec timeout = { left_ns / NS_PER_S, left_ns % NS_PER_S };
		SYS(ppoll, NULL, 0, deadline_ns ? &timeout : NULL, &mask, sizeof(mask));
	}
	sys_set_signal_mask(mask);
}

bool courier_take(struct courier *courier)
{
	if (!request_is_waiting(courier))
		return false;
	courier->request.text[MAILBOX_TEXT_SIZE - 1] = '\0';
	courier->mailbox->status.taken = courier->request.token;
	courier->mailbox->status.answered = 0;
	memset(&courier->mailbox->reply, 0, sizeof(courier->mailbox->reply));
	return true;
}

void courier_answer(struct courier *courier)
{
	if (courier->visit)
		renew_lease(courier);
	courier->mailbox->status.answered = courier->request.token;
}

void courier_fail(struct courier *courier, long error, const char *text, const char *detail)
{
	struct mailbox_reply *reply = &courier->mailbox->reply;
	struct text out = { reply->text, reply->text + sizeof(reply->text) };
	reply->error = error;
	append(&out, text);
	if (detail) {
		append(&out, ": ");
		append(&out, detail);
	}
}

// The program may have closed our descriptor and opened something else under its number.
static bool memfd_is_intact(const struct courier *courier)
{
	struct stat status = { 0 };
	return courier->memfd_inode && SYS(fstat, courier->memfd, &status) == 0 &&
	       status.st_ino == courier->memfd_inode && status.st_nlink == 0;
}

static void close_memfd(struct courier *courier)
{
	if (memfd_is_intact(courier))
		SYS(close, courier->memfd);
	courier->memfd_inode = 0;
}

bool courier_make_memfd(struct courier *courier, const char *name, bool executable)
{
	close_memfd(courier);
	unsigned int flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
	long fd = executable ? SYS(memfd_create, name, flags | MFD_EXEC) : -EINVAL;
	if (fd == -EINVAL) // MFD_EXEC came with Linux 6.3.
		fd = SYS(memfd_create, name, flags);
	struct stat status = { 0 };
	long result = fd < 0 ? fd : SYS(fstat, fd, &status);
	if (result < 0) {
		courier_fail(courier, -result, "it cannot create a memfd", NULL);
		return false;
	}
	courier->mailbox->reply.values[0] = courier->memfd = (int)fd;
	courier->mailbox->reply.values[1] = courier->memfd_inode = status.st_ino;
	return true;
}

static void stat_path(struct courier *courier)
{
	struct stat status = { 0 };
	long fd = SYS(openat, AT_FDCWD, courier->request.text,
		      O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0) {
		courier_fail(courier, -fd, "it cannot open the file", NULL);
		return;
	}
	SYS(fstat, fd, &status);
	SYS(close, fd);
	courier->mailbox->reply.values[0] = status.st_dev;
	courier->mailbox->reply.values[1] = status.st_ino;
}

// The loader takes two equal paths for one library, and descriptor numbers repeat. So the path
// spells out the request's token in "./" and "/". That also makes it long enough to be overwritten.
static void format_memfd_path(struct courier *courier, char path[MEMFD_PATH_SIZE])
{
	struct text out = { path, path + MEMFD_PATH_SIZE };
	uint64_t unique = courier->request.token + courier->copy_count++;
	append(&out, "/proc/thread-self/");
	for (int bit = 0; bit < 64; bit++)
		append(&out, unique >> bit & 1 ? "././" : ".///");
	append(&out, "fd/");
	append_number(&out, (unsigned int)courier->memfd);
}

// A debugger opens each library by name, and would hang on whatever its own descriptor is.
static void rename_library(struct link_map *library, const char *name)
{
	struct text out = { library->l_name, library->l_name + strlen(library->l_name) + 1 };
	append(&out, name);
}

bool courier_enter_loader(struct courier *courier)
{
	if (loader_guard_enter(&courier->guard, (int64_t)courier->request.timeout_ms))
		return true;
	courier_fail(courier, ETIMEDOUT, "another thread kept the loader's lock, or kept forking",
		     NULL);
	return false;
}

static void explain_load_failure(struct courier *courier, const char *path)
{
	const char *message = courier->guard.libc->dlerror();
	size_t length = strlen(path);
	if (message && strncmp(message, path, length) == 0 && message[length] == ':')
		message += length + strlen(": ");
	courier_fail(courier, ENOEXEC, message ? message : "dlopen failed", NULL);
}

struct link_map *courier_load(struct courier *courier, int64_t namespace_id, const char *name,
			      uint32_t flags)
{
	char memfd_path[MEMFD_PATH_SIZE];
	const char *path = name;
	if (flags & LOAD_MEMFD) {
		if (!memfd_is_intact(courier)) {
			courier_fail(courier, EAGAIN, "the program closed our memfd", NULL);
			return NULL;
		}
		format_memfd_path(courier, memfd_path);
		path = memfd_path;
	}
	// Binding now turns a missing symbol into an error here rather than a crash later.
	int mode = RTLD_NOW | RTLD_LOCAL | (flags & LOAD_RESIDENT ? RTLD_NODELETE : 0);
	courier->loading = name;
	struct link_map *library = namespace_id ? courier->dlmopen(namespace_id, path, mode)
						: courier->guard.libc->dlopen(path, mode);
	courier->loading = NULL;
	if (!library)
		explain_load_failure(courier, path);
	else if (flags & LOAD_MEMFD)
		rename_library(library, name);
	if (flags & LOAD_MEMFD)
		close_memfd(courier);
	return library;
}

static void load(struct courier *courier)
{
	const struct mailbox_request *request = &courier->request;
	if (!courier_enter_loader(courier))
		return;
	struct link_map *library =
		courier_load(courier, (int64_t)request->args[0], request->text, request->flags);
	if (library) {
		if (request->flags & LOAD_DEPENDENCY &&
		    courier->dependency_count < COURIER_MAX_DEPENDENCIES)
			courier->dependencies[courier->dependency_count++] = library;
		courier->mailbox->reply.values[0] = (uint64_t)library;
		courier->mailbox->reply.values[1] = library->l_addr;
	}
	loader_guard_leave(&courier->guard);
}

bool courier_handle(struct courier *courier)
{
	const struct mailbox_request *request = &courier->request;
	if (request->op == OP_HELLO) {
		courier_end_visit(courier);
		courier->visit = request->visit;
	} else if (request->visit != courier->visit) {
		courier_fail(courier, EAGAIN, "we were too slow, or another client took over",
			     NULL);
	} else if (request->op == OP_STAT) {
		stat_path(courier);
	} else if (request->op == OP_MEMFD) {
		courier_make_memfd(courier, request->text, true);
	} else if (request->op == OP_LOAD) {
		load(courier);
	} else {
		return request->op == OP_PING;
	}
	return true;
}

bool courier_in_visit(const struct courier *courier)
{
	return courier->lease_end_ns != 0;
}

bool courier_lease_is_over(const struct courier *courier)
{
	return courier_in_visit(courier) && sys_now_ns() >= courier->lease_end_ns;
}

void courier_end_visit(struct courier *courier)
{
	close_memfd(courier);
	// What a loaded library needs stays. What was brought in for one that failed goes.
	if (courier->dependency_count && loader_guard_enter(&courier->guard, VISIT_LEASE_MS)) {
		while (courier->dependency_count)
			courier->guard.libc->dlclose(
				courier->dependencies[--courier->dependency_count]);
		loader_guard_leave(&courier->guard);
	}
	courier->visit = 0;
	courier->lease_end_ns = 0;
}
