#include "libattach/inject/landing.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "cpu.h"
#include "libattach/process/maps.h"
#include "proto/macros.h"

extern const char stub_image[], stub_image_end[];

static const struct landing_signature signature = { PROTOCOL_VERSION, LANDING_MAGIC };

static bool code_ends_at(const struct latt_process *process, uint64_t end)
{
	struct landing_signature found;
	return READ_VALUE(&process->reader, end - sizeof(found), &found) &&
	       memcmp(&found, &signature, sizeof(found)) == 0;
}

bool landing_holds(const struct latt_process *process, uint64_t address)
{
	for (uint64_t ahead = 1; ahead < LANDING_KEPT; ahead += CPU_PAGE_SIZE)
		if (code_ends_at(process, ALIGN_UP(address + ahead, CPU_PAGE_SIZE)))
			return true;
	return false;
}

uint64_t landing_find(struct latt_process *process)
{
	maps_forget(process);
	const struct maps *maps = maps_get(process);
	for (size_t i = 0; maps && i < maps->count; i++) {
		const struct mapping *mapping = &maps->mappings[i];
		if (mapping->executable && !mapping->writable && !*mapping->name &&
		    mapping->end - mapping->start >= LANDING_KEPT &&
		    code_ends_at(process, mapping->end))
			return mapping->end - LANDING_KEPT;
	}
	return 0;
}

bool landing_is_busy(const struct latt_process *process, uint64_t landing)
{
	struct landing_status status;
	return READ_VALUE(&process->reader, landing + LANDING_WIPED, &status) &&
	       (status.stack_in_use || status.helper != HELPER_NONE);
}

static struct latt_error *explain(const struct borrow *borrow, struct borrow_result result)
{
	const struct tracee *tracee = borrow->tracee;
	if (result.outcome == BORROW_FAULTED)
		return error_create(
			LATT_ERROR_UNSAFE,
			"thread %d faulted (%s) while starting our helper, and was put back "
			"as it was; check the program's allocator and sandbox",
			tracee->tid, strsignal(result.fault));
	if (result.outcome == BORROW_LATE)
		return error_create(
			LATT_ERROR_TIMEOUT,
			"thread %d is still waiting for its allocator or libc to start our "
			"helper, and will carry on after that; try again, or raise --timeout",
			tracee->tid);
	return result.outcome == BORROW_GONE ? process_gone_error(tracee->process) : NULL;
}

static struct latt_error *call(struct borrow *borrow, struct system_call call, uint64_t *value_ret)
{
	struct borrow_result result = borrow_system_call(borrow, &call);
	TRY(explain(borrow, result));
	*value_ret = (uint64_t)result.value;
	if (result.value >= 0)
		return NULL;
	return error_create(
		LATT_ERROR_SYSTEM,
		"process %d cannot map memory for our helper (%s); check its memory limits "
		"and its security policy",
		borrow->tracee->process->pid, strerror((int)-result.value));
}

// No page is ever writable and executable, or gains the right to execute: sandboxes forbid both.
// The signature comes last, so nobody uses a landing that our death left half made.
static struct latt_error *furnish(struct borrow *borrow, const struct libc_calls *libc, uint64_t at)
{
	struct latt_process *process = borrow->tracee->process;
	uint64_t unused;
	TRY(call(borrow,
		 (struct system_call){ SYS_mmap,
				       { at + LANDING_KEPT, LANDING_SIZE - LANDING_KEPT,
					 PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1 } },
		 &unused));
	TRY(call(borrow,
		 (struct system_call){
			 SYS_madvise,
			 { at + LANDING_WIPED, LANDING_SIZE - LANDING_WIPED, MADV_WIPEONFORK } },
		 &unused));
	TRY(tracee_write_code(borrow->tracee, at, stub_image,
			      (uintptr_t)stub_image_end - (uintptr_t)stub_image));
	TRY(process_write(process, at + LANDING_KEPT, libc, sizeof(*libc)));
	return tracee_write_code(borrow->tracee, at + LANDING_SIGNATURE, &signature,
				 sizeof(signature));
}

static struct latt_error *create(struct borrow *borrow, const struct libc_calls *libc,
				 uint64_t *ret)
{
	uint64_t at;
	TRY(call(borrow,
		 (struct system_call){ SYS_mmap,
				       { 0, LANDING_SIZE, PROT_READ | PROT_EXEC,
					 MAP_PRIVATE | MAP_ANONYMOUS, -1 } },
		 &at));
	struct latt_error *error = furnish(borrow, libc, at);
	if (!error)
		*ret = at;
	else if (latt_error_code(error) == LATT_ERROR_SYSTEM)
		borrow_system_call(borrow,
				   &(struct system_call){ SYS_munmap, { at, LANDING_SIZE } });
	return error;
}

// Does what the end of the stub would have.
static struct latt_error *tidy_after_cut(struct borrow *borrow, uint64_t landing,
					 const struct landing_status *status)
{
	struct latt_process *process = borrow->tracee->process;
	if (status->errno_address)
		TRY(process_write(process, (uint64_t)status->errno_address, &status->saved_errno,
				  sizeof(status->saved_errno)));
	struct landing_status tidy = { .loader_holder = status->loader_holder };
	TRY(process_write(process, landing + LANDING_WIPED, &tidy, sizeof(tidy)));
	return tidy.loader_holder ? explain(borrow, borrow_run_stub(borrow, landing)) : NULL;
}

struct latt_error *landing_start_helper(struct borrow *borrow, const struct libc_calls *libc,
					uint64_t *landing, bool *started_ret)
{
	struct latt_process *process = borrow->tracee->process;
	if (!*landing)
		TRY(create(borrow, libc, landing));
	struct borrow_result result = borrow_run_stub(borrow, *landing);
	struct landing_status status;
	if (!READ_VALUE(&process->reader, *landing + LANDING_WIPED, &status))
		return process_gone_error(process);
	if (result.outcome == BORROW_FAULTED || result.outcome == BORROW_DEADLOCKED)
		TRY(tidy_after_cut(borrow, *landing, &status));
	TRY(explain(borrow, result));
	*started_ret = result.outcome == BORROW_DONE;
	if (!*started_ret || !status.error)
		return NULL;
	if (status.error == ELIBACC)
		return error_create(
			LATT_ERROR_UNSUPPORTED,
			"process %d cannot load its own libpthread.so.0, which our helper "
			"needs; put it beside its libc",
			process->pid);
	return error_create(
		LATT_ERROR_SYSTEM,
		"process %d cannot start a thread for our helper (%s); check its limits "
		"on threads and memory",
		process->pid, strerror(status.error));
}
