#include "libattach/launch/exec_catch.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "libattach/base/clock.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/seccomp/seccomp.h"
#include "libattach/trace/tracee.h"

#define CHECK_EVERY_NS (200 * NS_PER_US)
#define MAX_LOADER_CODE_SIZE ((size_t)4 << 20)

extern const char gate_image[], gate_image_end[];

static int64_t timeout_ns(const struct exec_catch *request)
{
	return request->opts.timeout_ms * NS_PER_MS;
}

static struct latt_error *explain_stop(const struct tracee *tracee)
{
	if (tracee->stop == STOP_GONE)
		return process_gone_error(tracee->process);
	return error_create(tracee->stop == STOP_JOB_CONTROL ? LATT_ERROR_BUSY : LATT_ERROR_TIMEOUT,
			    "process %d was suspended, or stuck in the kernel, as it began; try "
			    "again, or raise --timeout",
			    tracee->process->pid);
}

static struct latt_error *stop(struct tracee *tracee, const struct exec_catch *request)
{
	return tracee_interrupt(tracee, timeout_ns(request)) == STOP_TRAP ? NULL
									  : explain_stop(tracee);
}

static struct latt_error *await_exec(struct tracee *tracee, struct exec_catch *request)
{
	int64_t deadline_ns = clock_now_ns() + timeout_ns(request);
	do {
		tracee_continue(tracee);
		enum stop stop = tracee_wait(tracee, CHECK_EVERY_NS);
		if (stop == STOP_GONE && tracee->tid != tracee->process->pid) {
			// exec gives the thread the process's own id.
			tracee->tid = tracee->process->pid;
			tracee->stop = STOP_NOT_YET;
			continue;
		}
		request->ran = stop == STOP_EXEC;
		if (request->ran || request->has_failed(request->context))
			return NULL;
		if (stop == STOP_GONE || stop == STOP_JOB_CONTROL)
			break;
	} while (clock_now_ns() < deadline_ns);
	return explain_stop(tracee);
}

static struct latt_error *find_gadget(const struct loader *loader, uint64_t pc, struct gadgets *ret)
{
	const struct reader *reader = &loader->process->reader;
	struct elf_segments segments = loader->program;
	if (loader->process->loader_base)
		elf_segments_read_at(reader, loader->process->loader_base, &segments);
	const Elf64_Phdr *segment = elf_segment_holding(&segments, pc);
	size_t size = segment ? LESSER(segment->p_filesz, MAX_LOADER_CODE_SIZE) : 0;
	AUTO_FREE char *code = malloc(size + 1);
	*ret = (struct gadgets){ 0 };
	if (segment && code && read_bytes(reader, segments.bias + segment->p_vaddr, code, size))
		arch_find_gadgets(code, size, segments.bias + segment->p_vaddr, ret);
	return ret->system_call && arch_find_loader_call(reader, pc, &(struct loader_call){ 0 })
		       ? NULL
		       : error_create(
				 LATT_ERROR_UNSUPPORTED,
				 "its loader begins in a way that we do not know; attach to it "
				 "once it runs");
}

static struct latt_error *check_program(struct tracee *tracee, const struct exec_catch *request,
					struct gadgets *gadgets_ret)
{
	struct loader loader;
	struct seccomp_check seccomp = { 0 };
	struct latt_error *error = loader_init(&loader, tracee->process);
	if (!error && loader.kind != LIBC_GLIBC)
		error = error_create(
			LATT_ERROR_UNSUPPORTED,
			"it %s; use a build that is linked with glibc's shared library",
			loader_describe_obstacle(&loader));
	if (!error) {
		seccomp_check_init(&seccomp, &loader, true,
				   request->opts.flags & LATT_ASSUME_SECCOMP_OK, &(int64_t){ 0 });
		error = seccomp_check_thread(&seccomp, tracee->tid, tracee);
	}
	if (!error)
		error = find_gadget(&loader, arch_pc(&tracee->registers), gadgets_ret);
	seccomp_check_deinit(&seccomp);
	loader_deinit(&loader);
	return error;
}

// Should we die, the gadget returns to the loader's first instruction, which needs only the stack.
static struct latt_error *map(struct tracee *tracee, const struct exec_catch *request,
			      const struct gadgets *gadgets, struct system_call call, uint64_t *ret)
{
	const struct registers start = tracee->registers;
	struct registers registers = start;
	uint64_t pc = arch_pc(&start), frame = arch_sp(&start) - sizeof(pc);
	TRY(process_write(tracee->process, frame, &pc, sizeof(pc)));
	arch_enter_system_call(&registers, gadgets, frame, &call);
	arch_registers_set(tracee->tid, &registers);
	do
		tracee_continue_to_system_call(tracee);
	while (tracee_wait(tracee, timeout_ns(request)) == STOP_SIGNAL);
	if (tracee->stop != STOP_SYSTEM_CALL)
		return explain_stop(tracee);
	TRY(stop(tracee, request));
	long result;
	arch_system_call(&tracee->registers, &call, &result);
	tracee->registers = start;
	arch_registers_set(tracee->tid, &start);
	*ret = (uint64_t)result;
	return result >= 0 ? NULL
			   : error_create(LATT_ERROR_SYSTEM,
					  "it cannot map two pages for us (%s); check its memory "
					  "limits and its security policy",
					  strerror((int)-result));
}

// Nothing changes for the program until the last step, which is one call.
static struct latt_error *install_gate(struct tracee *tracee, const struct exec_catch *request)
{
	struct latt_process *process = tracee->process;
	struct gadgets gadgets;
	uint64_t at = 0, state = 0;
	TRY(stop(tracee, request)); // The exec has yet to store its result.
	TRY(check_program(tracee, request, &gadgets));
	const uint64_t flags = MAP_PRIVATE | MAP_ANONYMOUS;
	TRY(map(tracee, request, &gadgets,
		(struct system_call){ SYS_mmap,
				      { 0, GATE_SIZE, PROT_READ | PROT_EXEC, flags, -1 } },
		&at));
	TRY(map(tracee, request, &gadgets,
		(struct system_call){ SYS_mmap,
				      { at + GATE_STATE, GATE_SIZE - GATE_STATE,
					PROT_READ | PROT_WRITE, flags | MAP_FIXED, -1 } },
		&state));

	struct registers registers = tracee->registers;
	struct loader_call call = { 0 };
	arch_find_loader_call(&process->reader, arch_pc(&registers), &call);
	struct gate gate = request->gate;
	gate.magic = GATE_MAGIC;
	gate.resume = call.returns_to;
	TRY(tracee_write_code(tracee, at, gate_image,
			      (uintptr_t)gate_image_end - (uintptr_t)gate_image));
	TRY(process_write(process, state, &gate, sizeof(gate)));
	TRY(process_write(process, arch_sp(&registers) - sizeof(at), &at, sizeof(at)));
	arch_enter_loader(&registers, &call);
	return arch_registers_set(tracee->tid, &registers) ? NULL : process_gone_error(process);
}

static struct latt_error *trace(struct tracee *tracee, void *context)
{
	struct exec_catch *request = context;
	TRY(stop(tracee, request));
	ptrace(PTRACE_SETOPTIONS, tracee->tid, NULL,
	       (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC));
	request->begun = true;
	request->begin(request->context);
	TRY(await_exec(tracee, request));
	if (request->ran)
		request->exe = file_read_link(tracee->process->directory, "exe");
	struct latt_error *error = request->ran ? install_gate(tracee, request) : NULL;
	if (error && request->on_refusal)
		request->on_refusal(request->context);
	return error;
}

struct latt_error *exec_catch(struct latt_process *process, struct exec_catch *request)
{
	TRY(tracee_run(process, request->tid, trace, request, &(int64_t){ 0 }));
	return request->begun ? NULL : process_gone_error(process);
}
