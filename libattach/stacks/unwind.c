#include "libattach/stacks/unwind.h"

#include <stdlib.h>

#include "proto/macros.h"

static pid_t no_next_thread(Dwfl *dwfl, void *context, void **thread_context)
{
	return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t tid, void *context, void **thread_context)
{
	*thread_context = context;
	return true;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *ret, void *context)
{
	struct unwinder *unwinder = context;
	const struct reader *reader = &unwinder->modules->loader->process->reader;
	uint64_t block = ALIGN_DOWN(address, UNWIND_CACHE_SIZE);
	if (!block || address % sizeof(*ret))
		return READ_VALUE(reader, address, ret);
	if (unwinder->cached != block)
		unwinder->cached = READ_VALUE(reader, block, &unwinder->cache) ? block : 0;
	*ret = word_at(unwinder->cache, address - block);
	return unwinder->cached;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct unwinder *unwinder = context;
	dwfl_thread_state_register_pc(thread, unwinder->pc);
	if (!unwinder->registers)
		return dwfl_thread_state_registers(thread, ARCH_DWARF_SP, 1, &unwinder->sp);
	uint64_t values[ARCH_DWARF_REGISTERS];
	arch_dwarf_registers(unwinder->registers, values);
	return dwfl_thread_state_registers(thread, 0, ARCH_DWARF_REGISTERS, values);
}

static Dwarf_Frame *find_rules(struct modules *modules, uint64_t address)
{
	const struct module *module = modules_at(modules, address);
	Dwarf_Addr bias;
	Dwarf_CFI *table = module ? dwfl_module_eh_cfi(module->dwfl, &bias) : NULL;
	Dwarf_Frame *rules;
	return table && dwarf_cfi_addrframe(table, address - bias, &rules) == 0 ? rules : NULL;
}

struct latt_error *unwinder_init(struct unwinder *unwinder, struct modules *modules,
				 uint64_t address)
{
	static const Dwfl_Thread_Callbacks callbacks = { .next_thread = no_next_thread,
							 .get_thread = get_thread,
							 .memory_read = read_word,
							 .set_initial_registers = set_registers };
	pid_t pid = modules->loader->process->pid;
	unwinder->modules = modules;
	// libdwfl learns the CPU from the first library that it can open.
	free(find_rules(modules, address));
	if (!dwfl_attach_state(modules->dwfl, NULL, pid, &callbacks, unwinder))
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "cannot unwind the stacks of process %d: %s", pid,
				    dwfl_errmsg(-1));
	return NULL;
}

// Looking up the rules here reports each library just before libdwfl needs it. It also ends the
// walk where libdwfl would go on by frame pointers, which can pass over frames unseen.
static int on_frame(Dwfl_Frame *state, void *context)
{
	struct unwinder *unwinder = context;
	Dwarf_Addr pc;
	if (unwinder->count == UNWIND_MAX_FRAMES || !dwfl_frame_pc(state, &pc, NULL))
		return DWARF_CB_ABORT;
	struct frame frame = { pc, unwinder->interrupted ? pc : pc - 1 };
	unwinder->frames[unwinder->count++] = frame;
	Dwarf_Frame *rules = find_rules(unwinder->modules, frame.inside);
	if (!rules)
		return DWARF_CB_ABORT;
	int return_address = dwarf_frame_info(rules, NULL, NULL, &unwinder->interrupted);
	Dwarf_Op undefined[3], *rule;
	size_t length;
	unwinder->whole =
		dwarf_frame_register(rules, return_address, undefined, &rule, &length) == 0 &&
		!length && rule == undefined;
	free(rules);
	return unwinder->whole ? DWARF_CB_ABORT : DWARF_CB_OK;
}

static void unwind(struct unwinder *unwinder, const struct registers *registers, uint64_t pc,
		   uint64_t sp)
{
	unwinder->registers = registers;
	unwinder->pc = pc;
	unwinder->sp = sp;
	unwinder->count = unwinder->cached = 0;
	unwinder->whole = false;
	unwinder->interrupted = true;
	dwfl_getthread_frames(unwinder->modules->dwfl, unwinder->modules->loader->process->pid,
			      on_frame, unwinder);
}

void unwind_from_registers(struct unwinder *unwinder, const struct registers *registers)
{
	unwind(unwinder, registers, arch_pc(registers), arch_sp(registers));
}

void unwind_from_pc(struct unwinder *unwinder, uint64_t pc, uint64_t sp)
{
	unwind(unwinder, NULL, pc, sp);
}
