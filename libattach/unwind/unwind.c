#include "libattach/unwind/unwind.h"

#include <stdlib.h>
#include <string.h>

#include "libattach/process/maps.h"
#include "proto/macros.h"

// libdwfl takes a pc of 0 for the end of the stack.
#define INSTEAD_OF_NULL 1
#define ALL_KNOWN ((1ULL << ARCH_DWARF_REGISTERS) - 1)

static pid_t no_next_thread(Dwfl *dwfl, void *context, void **thread_context)
{
	return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t tid, void *context, void **thread_context)
{
	*thread_context = context;
	return true;
}

static bool read_copy(struct unwinder *unwinder, uint64_t address, uint64_t *ret)
{
	const struct unwind_start *start = unwinder->start;
	uint64_t offset = address - start->copy_address;
	bool inside = offset < start->copy_size && start->copy_size - offset >= sizeof(*ret);
	if (inside)
		*ret = word_at(start->copy, offset);
	unwinder->left_copy |= !inside && unwinder->end != UNWIND_NO_RULES;
	return inside;
}

static bool read_in_place(struct unwinder *unwinder, uint64_t address, uint64_t *ret)
{
	const struct reader *reader = &unwinder->modules->loader->process->reader;
	uint64_t block = ALIGN_DOWN(address, UNWIND_CACHE_SIZE);
	if (!block || address % sizeof(*ret))
		return READ_VALUE(reader, address, ret);
	if (unwinder->cached != block)
		unwinder->cached = READ_VALUE(reader, block, &unwinder->cache) ? block : 0;
	*ret = word_at(unwinder->cache, address - block);
	return unwinder->cached;
}

// libdwfl ends a walk in silence. The return address is the last thing that it reads for a frame,
// so that read tells why.
static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *ret, void *context)
{
	struct unwinder *unwinder = context;
	bool read = (unwinder->start->copy ? read_copy : read_in_place)(unwinder, address, ret);
	unwinder->last_read = address;
	if (read && address == unwinder->null_pc_at)
		*ret = INSTEAD_OF_NULL;
	if (unwinder->end != UNWIND_NO_RULES) {
		unwinder->end = !read  ? UNWIND_UNREADABLE
				: *ret ? UNWIND_BAD_RULES
				       : UNWIND_NO_CODE;
		unwinder->culprit = read ? 0 : address;
	}
	return read;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct unwind_start *start = ((const struct unwinder *)context)->start;
	dwfl_thread_state_register_pc(thread, start->pc);
	for (int i = 0; i < ARCH_DWARF_REGISTERS; i++)
		if (start->known >> i & 1)
			dwfl_thread_state_registers(thread, i, 1, &start->values[i]);
	return true;
}

static Dwarf_Frame *find_rules(struct modules *modules, uint64_t address)
{
	const struct module *module = modules_at(modules, address);
	Dwarf_Addr bias;
	Dwarf_CFI *table = module ? dwfl_module_eh_cfi(module->dwfl, &bias) : NULL;
	Dwarf_Frame *rules;
	if (table && dwarf_cfi_addrframe(table, address - bias, &rules) == 0)
		return rules;
	table = module && modules->use_debug_files ? dwfl_module_dwarf_cfi(module->dwfl, &bias)
						   : NULL;
	return table && dwarf_cfi_addrframe(table, address - bias, &rules) == 0 ? rules : NULL;
}

// Looking up the rules here also reports each library just before libdwfl needs it.
static const struct unwind_site *find_site(struct unwinder *unwinder, uint64_t address)
{
	struct unwind_site *site = &unwinder->sites[(address ^ address >> 12) % UNWIND_SITES];
	if (site->address == address)
		return site;
	Dwarf_Frame *rules = find_rules(unwinder->modules, address);
	*site = (struct unwind_site){ address, rules };
	if (!rules)
		return site;
	int return_address = dwarf_frame_info(rules, NULL, NULL, &site->is_signal);
	Dwarf_Op undefined[3], *rule;
	size_t length;
	site->is_root =
		dwarf_frame_register(rules, return_address, undefined, &rule, &length) == 0 &&
		!length && rule == undefined;
	free(rules);
	return site;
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
	memset(unwinder->sites, 0, sizeof(unwinder->sites));
	// It tells the CPU. Left to choose, libdwfl would pass over a file that has been deleted.
	struct module *module = modules_at(modules, address);
	if (!dwfl_attach_state(modules->dwfl, module ? module_elf(module) : NULL, pid, &callbacks,
			       unwinder))
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "cannot unwind the stacks of process %d: %s", pid,
				    dwfl_errmsg(-1));
	return NULL;
}

static bool is_code(const struct unwinder *unwinder, uint64_t address)
{
	struct loader *loader = unwinder->modules->loader;
	struct mapping mapping;
	return (unwinder->is_of_the_past && loader_library_at(loader, address)) ||
	       (maps_query(loader->process, address, &mapping) && mapping.executable);
}

static int end_with(struct unwinder *unwinder, enum unwind_end end)
{
	unwinder->end = end;
	return DWARF_CB_ABORT;
}

static void note_leaf(struct unwinder *unwinder, Dwfl_Frame *state)
{
	unwinder->leaf = *unwinder->start;
	unwinder->leaf.known = 0;
	for (unsigned int i = 0; i < ARCH_DWARF_REGISTERS; i++) {
		Dwarf_Word value;
		if (dwfl_frame_reg(state, i, &value) == 0)
			unwind_start_set(&unwinder->leaf, i, value);
	}
	unwinder->leaf_end = unwinder->count;
}

static int on_frame(Dwfl_Frame *state, void *context)
{
	struct unwinder *unwinder = context;
	size_t index = unwinder->count;
	bool interrupted = !index || unwinder->frames[index - 1].signal;
	bool guessed = unwinder->end == UNWIND_NO_RULES;
	Dwarf_Addr pc, sp = 0, frame_pointer;
	dwfl_frame_pc(state, &pc, NULL);
	if (index && index == unwinder->resumed_at)
		pc++;
	else if (interrupted && unwinder->null_pc_at && pc == INSTEAD_OF_NULL)
		pc = 0;
	dwfl_frame_reg(state, ARCH_DWARF_SP, &sp);
	const struct unwind_site *site = find_site(unwinder, interrupted ? pc : pc - 1);
	if (index == UNWIND_MAX_FRAMES)
		return end_with(unwinder, UNWIND_TOO_DEEP);
	if (!interrupted && !site->has_rules && !is_code(unwinder, site->address)) {
		unwinder->culprit = pc;
		return end_with(unwinder, guessed ? UNWIND_NO_RULES : UNWIND_NO_CODE);
	}
	if (index && sp == unwinder->last_sp && pc == unwinder->frames[index - 1].pc)
		return end_with(unwinder, UNWIND_LOOP);

	unwinder->frames[unwinder->count++] = (struct frame){ pc, site->address, site->is_signal };
	unwinder->last_sp = sp;
	if (guessed && !unwinder->first_guess)
		unwinder->first_guess = index;
	if (site->is_root)
		return end_with(unwinder, UNWIND_WHOLE);
	if (!site->has_rules && !unwinder->guesses)
		return end_with(unwinder, UNWIND_NO_RULES);
	if (!site->has_rules && interrupted && !unwinder->leaf_end)
		note_leaf(unwinder, state);
	// How it ends if libdwfl now gives up before it has read anything.
	if (site->has_rules)
		unwinder->end = unwinder->start->known == ALL_KNOWN ? UNWIND_BAD_RULES
								    : UNWIND_NEEDS_REGISTER;
	else if (dwfl_frame_reg(state, ARCH_DWARF_FRAME_POINTER, &frame_pointer) == 0 ||
		 unwinder->start->known == ALL_KNOWN)
		unwinder->end = UNWIND_NO_RULES;
	else
		unwinder->end = UNWIND_NEEDS_REGISTER;
	return DWARF_CB_OK;
}

// Keeps the first `kept` frames, and goes on from `start`.
static void walk(struct unwinder *unwinder, const struct unwind_start *start, size_t kept)
{
	unwinder->start = start;
	unwinder->count = unwinder->resumed_at = unwinder->leaf_end = kept;
	unwinder->first_guess = kept;
	unwinder->left_copy = false;
	unwinder->end = UNWIND_BAD_RULES;
	dwfl_getthread_frames(unwinder->modules->dwfl, unwinder->modules->loader->process->pid,
			      on_frame, unwinder);
	if (unwinder->left_copy && unwinder->end != UNWIND_WHOLE &&
	    unwinder->end != UNWIND_TOO_DEEP)
		unwinder->end = UNWIND_NEEDS_MEMORY;
}

// Assembly with no rules has often not touched the stack, and a call through a bad pointer has not.
// A frame pointer would skip the caller of either. But the top of the stack may also be a stale
// return address, so it counts only if the rules lead from there to the root.
static void try_as_leaf(struct unwinder *unwinder, const struct unwind_start *start)
{
	struct unwind_start *caller = &unwinder->leaf;
	uint64_t top;
	if (!(start->copy ? read_copy : read_in_place)(unwinder, caller->values[ARCH_DWARF_SP],
						       &top))
		return;
	uint64_t pc = arch_return_from_leaf(caller->values, top);
	if (!find_site(unwinder, pc - 1)->has_rules ||
	    !arch_follows_call(&unwinder->modules->loader->process->reader, pc))
		return;
	caller->pc = pc - 1; // libdwfl takes the first pc to be inside its function.
	walk(unwinder, caller, unwinder->leaf_end);
	if (unwinder->end != UNWIND_WHOLE && unwinder->end != UNWIND_TOO_DEEP)
		walk(unwinder, start, 0);
}

void unwind(struct unwinder *unwinder, const struct unwind_start *start)
{
	unwinder->cached = unwinder->null_pc_at = 0;
	walk(unwinder, start, 0);
	if (unwinder->guesses && unwinder->end == UNWIND_NO_CODE && !unwinder->culprit &&
	    unwinder->frames[unwinder->count - 1].signal) {
		unwinder->null_pc_at = unwinder->last_read;
		walk(unwinder, start, 0);
	}
	if (unwinder->leaf_end)
		try_as_leaf(unwinder, start);
}

void unwind_start_set(struct unwind_start *start, unsigned int dwarf_register, uint64_t value)
{
	start->values[dwarf_register] = value;
	start->known |= 1ULL << dwarf_register;
}

struct unwind_start unwind_start_from_registers(const struct registers *registers)
{
	struct unwind_start start = { arch_pc(registers), .known = ALL_KNOWN };
	arch_dwarf_registers(registers, start.values);
	return start;
}

struct unwind_start unwind_start_from_pc(uint64_t pc, uint64_t sp)
{
	struct unwind_start start = { pc };
	unwind_start_set(&start, ARCH_DWARF_SP, sp);
	return start;
}

void unwind_from_registers(struct unwinder *unwinder, const struct registers *registers)
{
	struct unwind_start start = unwind_start_from_registers(registers);
	unwind(unwinder, &start);
}

void unwind_from_pc(struct unwinder *unwinder, uint64_t pc, uint64_t sp)
{
	struct unwind_start start = unwind_start_from_pc(pc, sp);
	unwind(unwinder, &start);
}
