// The gate's code. It is linked as one position-independent block with no data and no relocations.
#include "libattach/core/gate.h"

#include <errno.h>
#include <link.h>
#include <sys/mman.h>

#include "libattach/core/hold.h"
#include "libattach/core/layout.h"

#define SHORTEST_PAUSE_NS (200 * NS_PER_US)
#define LONGEST_PAUSE_NS (50 * NS_PER_MS)
#define ORPHAN_STATUS 1

void gate_pass(struct gate *gate);

typedef void constructor(int argc, char **argv, char **environment);

static bool holder_has_given_up(const struct gate *gate, int64_t waited_ns)
{
	if (gate->parent && SYS(getppid, 0) != gate->parent)
		SYS(exit_group, ORPHAN_STATUS);
	return !gate->parent &&
	       (waited_ns > gate->patience_ns ||
		(gate->holder_tid && SYS(tgkill, gate->holder_pid, gate->holder_tid, 0) == -ESRCH));
}

// The engine can write our memory, but not wake us.
static enum gate_stage wait_at(struct gate *gate, enum gate_stage stage)
{
	gate->stage = stage;
	int64_t start_ns = sys_now_ns();
	for (uint32_t wanted; (wanted = gate->wanted) <= stage;) {
		int64_t waited_ns = sys_now_ns() - start_ns;
		if (holder_has_given_up(gate, waited_ns))
			return GATE_OPEN;
		hold_sleep(&gate->wanted, wanted,
			   LESSER(SHORTEST_PAUSE_NS + waited_ns / 32, LONGEST_PAUSE_NS), 0);
	}
	return gate->wanted;
}

static const Elf64_Dyn **info_of(uint64_t library)
{
	return (const Elf64_Dyn **)(library + LINK_MAP_INFO);
}

static uint64_t address_in(uint64_t library, const Elf64_Dyn *entry)
{
	return ((const struct link_map *)library)->l_addr + entry->d_un.d_ptr;
}

static void call(const struct gate_plan *plan, constructor *function)
{
	char **argv = *(char ***)plan->arguments;
	int argc = 0;
	while (argv[argc])
		argc++;
	function(argc, argv, argv + argc + 1);
}

static void call_each(const struct gate_plan *plan, uint64_t library, int array_tag, int size_tag)
{
	const Elf64_Dyn *array = info_of(library)[array_tag], *size = info_of(library)[size_tag];
	for (size_t i = 0; array && size && i < size->d_un.d_val / sizeof(void *); i++)
		call(plan, ((constructor **)address_in(library, array))[i]);
}

static void initialise(const struct gate_plan *plan, uint64_t library)
{
	uint32_t *flags = (uint32_t *)(library + plan->init_called_offset);
	if (!library || *flags & plan->init_called_mask)
		return;
	*flags |= (uint32_t)plan->init_called_mask;
	if (info_of(library)[DT_INIT])
		call(plan, (constructor *)address_in(library, info_of(library)[DT_INIT]));
	call_each(plan, library, DT_INIT_ARRAY, DT_INIT_ARRAYSZ);
}

// Our dlopen would do this too, but with no arguments and no environment, and libc keeps those. The
// order is the loader's. A sanitizer readies its malloc in the program's pre-init functions.
static void initialise_glibc(const struct gate_plan *plan)
{
	initialise(plan, plan->libpthread);
	call_each(plan, plan->program, DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ);
	info_of(plan->program)[DT_PREINIT_ARRAY] = NULL;
	initialise(plan, plan->libc);
}

// The loader is about to initialise as many of the program's l_initfini as the global scope has
// members, and a tool may have added to those. libc, which is done, makes up the number. That list
// ends in NULL just before the scope's first one.
static void lengthen_init_list(const struct gate_plan *plan, struct glibc_scope first)
{
	size_t count = ((const struct glibc_scope *)plan->global_scope)->count;
	if (count <= first.count)
		return;
	struct link_map **old = first.list - first.count - 1;
	struct link_map **new = sys_map(NULL, (count + 1) * sizeof(void *), PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (!new)
		return;
	for (size_t i = 0; i < count; i++)
		new[i] = i < first.count ? old[i] : (struct link_map *)plan->libc;
	FOR_EACH (word, (struct link_map ***)plan->program, LINK_MAP_MAX_SIZE / sizeof(void *)) {
		if (*word == old) {
			*word = new;
			break;
		}
	}
}

// Any dlopen begins with the constructors of a library that was linked with -z initfirst.
static void hold(struct gate *gate)
{
	uint64_t unused = 0;
	uint64_t *init_first = gate->plan.init_first ? (uint64_t *)gate->plan.init_first : &unused;
	uint64_t library = *init_first;
	*init_first = 0;
	initialise_glibc(&gate->plan);
	struct glibc_scope first = *(const struct glibc_scope *)gate->plan.global_scope;
	wait_at(gate, GATE_HELD);
	lengthen_init_list(&gate->plan, first);
	*init_first = library;
}

void gate_pass(struct gate *gate)
{
	if (wait_at(gate, GATE_ARRIVED) == GATE_HELD)
		hold(gate);
	gate->stage = GATE_OPEN;
	void (*on_open)(void) = gate->on_open;
	if (on_open)
		on_open();
}
