#include "libattach/inject/hazards.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "libattach/symbols/module_elf.h"
#include "libattach/trace/blocked_call.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define THREAD_ROOT_FRAMES 2 // clone and start_thread
#define MAX_JUMPS 256
#define TAIL_CALL_DEPTH 2
#define MAX_WRAPPER_FRAMES 4
#define MAX_WRAPPER_SIZE 512
#define CONTENDED_LOCK 2 // What a thread that waits for one of glibc's locks expects in its futex.

// pthread_create is here because an interposer of it is code that the borrowed thread will run.
static const char *const allocator_entries[] = {
	"malloc",	 "calloc",   "realloc",	       "free",	  "posix_memalign",
	"aligned_alloc", "memalign", "valloc",	       "mallocx", "rallocx",
	"dallocx",	 "sdallocx", "mallctl",	       "_Znwm",	  "_Znam",
	"_ZdlPv",	 "_ZdaPv",   "pthread_create", "_ZdlPvm", "_ZdaPvm",
};
// If the program's calls to these go to libc, then so do pthread_create's.
static const char *const called_by_borrowed_thread[] = { "malloc", "calloc", "pthread_create" };

static bool in_ranges(const struct code_range *ranges, size_t count, uint64_t address)
{
	FOR_EACH (range, ranges, count)
		if (address >= range->start && address < range->end)
			return true;
	return false;
}

static enum code_kind kind_of_library(const struct loader *loader, const struct library *library)
{
	const char *name = library->path ? path_base_name(library->path) : "";
	if (library->entry.bias == loader->rtld.bias || has_prefix(name, "libdl.so"))
		return CODE_LOADER;
	if (has_prefix(name, "libpthread.so"))
		return CODE_LIBPTHREAD;
	bool libc = library->entry.bias == loader->libc.bias || loader_is_libc(library) ||
		    has_prefix(name, "librt.so");
	return libc ? CODE_LIBC : CODE_PROGRAM;
}

static enum code_kind kind_of(const struct hazards *hazards, const struct frame *frame)
{
	if (in_ranges(hazards->allocator, hazards->allocator_count, frame->inside))
		return CODE_ALLOCATOR;
	const struct library *library = loader_library_at(hazards->loader, frame->inside);
	return library ? kind_of_library(hazards->loader, library) : CODE_PROGRAM;
}

static void add_range(struct hazards *hazards, struct code_range range)
{
	if (hazards->allocator_count < MAX_HAZARD_RANGES &&
	    !in_ranges(hazards->allocator, hazards->allocator_count, range.start))
		hazards->allocator[hazards->allocator_count++] = range;
}

// A function that another jumps to leaves no frame of that one. Real targets start a function.
static void add_tail_callees(struct hazards *hazards, const struct elf_segments *program,
			     struct code_range caller)
{
	const struct reader *reader = &hazards->loader->process->reader;
	uint64_t targets[MAX_JUMPS];
	size_t count = arch_find_references(reader, caller.start, caller.end - caller.start,
					    REFERENCE_JUMP, targets, ARRAY_SIZE(targets));
	FOR_EACH (target, targets, count) {
		struct code_range callee;
		if (!in_ranges(&caller, 1, *target) &&
		    module_function_range(reader, program, *target, &callee.start, &callee.end) &&
		    callee.start == *target)
			add_range(hazards, callee);
	}
}

// In a program that has its allocator linked in, we must tell the two apart function by function.
static void add_built_in_allocator(struct hazards *hazards, const struct library *library)
{
	const struct reader *reader = &hazards->loader->process->reader;
	struct elf_segments program;
	link_entry_segments(reader, &library->entry, &program);
	size_t done = hazards->allocator_count;
	FOR_EACH (name, allocator_entries, ARRAY_SIZE(allocator_entries)) {
		struct code_range entry;
		if (module_function_range(reader, &program,
					  link_entry_symbol(reader, &library->entry, *name),
					  &entry.start, &entry.end))
			add_range(hazards, entry);
	}
	for (int depth = 0; depth < TAIL_CALL_DEPTH; depth++)
		for (size_t end = hazards->allocator_count; done < end; done++)
			add_tail_callees(hazards, &program, hazards->allocator[done]);
}

static void find_allocator(struct hazards *hazards)
{
	struct loader *loader = hazards->loader;
	bool built_in = false;
	FOR_EACH (name, called_by_borrowed_thread, ARRAY_SIZE(called_by_borrowed_thread)) {
		const struct library *library;
		uint64_t address = loader_resolve(loader, *name, &library);
		library = address ? loader_library_at(loader, address) : NULL;
		if (library == loader->libraries)
			built_in = true;
		else if (library && kind_of_library(loader, library) == CODE_PROGRAM)
			add_range(hazards, (struct code_range){ library->start, library->end });
	}
	if (built_in)
		add_built_in_allocator(hazards, loader->libraries);
}

static struct code_range find_function(const struct loader *loader,
				       const struct library *libpthread, const char *name)
{
	struct elf_dynamic dynamic;
	uint64_t size = 0, address = 0;
	if (libpthread && loader_read_dynamic(loader, libpthread, &dynamic))
		address = elf_symbol_find(&loader->process->reader, &dynamic, name, &size);
	if (!address)
		address = loader_libc_symbol(loader, name, &size);
	return (struct code_range){ address, address + size };
}

void hazards_init(struct hazards *hazards, struct loader *loader, bool has_threads)
{
	hazards->loader = loader;
	// __libc_start_call_main came with the merger of libpthread, in glibc 2.34.
	bool merged = loader_libc_symbol(loader, "pthread_create", NULL);
	const struct library *libpthread =
		merged ? NULL : loader_library_named(loader, "libpthread.so.0");
	hazards->main_root_frames = merged ? 2 : 1;
	hazards->has_threads = has_threads;
	hazards->is_go = loader_program_is_go(loader);
	hazards->allocator_count = 0;
	hazards->plain_waits[0] = find_function(loader, libpthread, "syscall");
	hazards->plain_waits[1] = find_function(loader, libpthread, "pthread_mutex_lock");
	find_allocator(hazards);
}

static bool is_libc(enum code_kind kind)
{
	return kind == CODE_LIBC || kind == CODE_LIBPTHREAD;
}

// How many frames lie above those that start every thread; 0 if the stack has no such root.
static size_t count_above_root(const struct hazards *hazards, const struct unwinder *stack)
{
	size_t count = stack->count, root = THREAD_ROOT_FRAMES;
	if (kind_of(hazards, &stack->frames[count - 1]) == CODE_PROGRAM) {
		count--; // _start
		root = hazards->main_root_frames;
	}
	for (; root; root--, count--)
		if (!count || !is_libc(kind_of(hazards, &stack->frames[count - 1])))
			return 0;
	return count;
}

// glibc waits for its own locks, perhaps holding another, with FUTEX_WAIT; and for the program's
// conditions, semaphores and threads with FUTEX_WAIT_BITSET. An old libpthread uses the first for
// both, and there the expected value tells them apart.
static bool is_programs_futex(const struct hazards *hazards, const struct system_call *call,
			      const struct frame *entry, bool only_libpthread)
{
	return (call->args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET ||
	       (only_libpthread && (uint32_t)call->args[2] != CONTENDED_LOCK) ||
	       in_ranges(hazards->plain_waits, ARRAY_SIZE(hazards->plain_waits), entry->inside);
}

static bool is_small(const struct hazards *hazards, const struct frame *frame)
{
	const struct reader *reader = &hazards->loader->process->reader;
	const struct library *library = loader_library_at(hazards->loader, frame->inside);
	struct elf_segments segments;
	struct code_range function;
	return library && link_entry_segments(reader, &library->entry, &segments) &&
	       module_function_range(reader, &segments, frame->inside, &function.start,
				     &function.end) &&
	       function.end - function.start <= MAX_WRAPPER_SIZE;
}

// A system call's wrapper is one small function, or from glibc 2.41 a few. The functions of malloc
// that make calls under its lock are far larger.
static bool is_wrapper(const struct hazards *hazards, const struct frame *frames, size_t count)
{
	if (count > MAX_WRAPPER_FRAMES)
		return false;
	FOR_EACH (frame, frames, count)
		if (!is_small(hazards, frame))
			return false;
	return true;
}

// Whether the innermost `depth` frames do no more than make a system call for the program. libc
// also makes some for itself under its locks, but those do not block, nor come straight from
// a wrapper that the program called.
static bool only_leads_to_call(const struct hazards *hazards, const struct unwinder *stack,
			       size_t depth, const struct system_call *call, bool blocked)
{
	if (!call || !blocked_call_is_known(call->number))
		return false;
	bool only_libpthread = true;
	FOR_EACH (frame, stack->frames, depth) {
		enum code_kind kind = kind_of(hazards, frame);
		if (!is_libc(kind))
			return false;
		only_libpthread &= kind == CODE_LIBPTHREAD;
	}
	if (call->number == SYS_futex)
		return blocked &&
		       is_programs_futex(hazards, call, &stack->frames[depth - 1], only_libpthread);
	return (blocked && blocked_call_cost(call) != COST_HARM) ||
	       is_wrapper(hazards, stack->frames, depth);
}

// As dlopen opens its first file it has changed nothing yet, and its locks are recursive. Samples
// of a thread that loads without pause find it there, and hardly ever in its own code.
static bool is_at_start_of_dlopen(const struct hazards *hazards, const struct unwinder *stack,
				  size_t depth, const struct system_call *call)
{
	const struct loader *loader = hazards->loader;
	if (!call || !blocked_call_opens(call->number) || !hazards->has_threads ||
	    kind_of(hazards, stack->frames) != CODE_LOADER)
		return false;
	FOR_EACH (frame, stack->frames, depth) {
		enum code_kind kind = kind_of(hazards, frame);
		if (kind != CODE_LOADER && !is_libc(kind))
			return false;
	}
	return !link_map_is_changing(&loader->process->reader, &loader->layout);
}

// Go's code has no unwind tables. Its scheduler waits by calls of its own, on the stack that libc
// gave the thread, and from there it calls malloc and pthread_create itself whenever it wants
// another thread. A goroutine may make the same calls, but its stack is refused as a coroutine's.
static bool is_idle_in_go(const struct hazards *hazards, const struct unwinder *stack,
			  const struct system_call *call)
{
	struct loader *loader = hazards->loader;
	return hazards->is_go && stack->end == UNWIND_NO_RULES && stack->count == 1 &&
	       loader_library_at(loader, stack->frames->inside) == loader->libraries &&
	       (call->number == SYS_futex || call->number == SYS_nanosleep ||
		call->number == SYS_restart_syscall);
}

// The agent holds none of its locks across a call that waits.
static bool is_busy_in_agent(const struct hazards *hazards, const struct unwinder *stack,
			     bool blocked)
{
	FOR_EACH (frame, stack->frames, blocked ? 1 : stack->count)
		if (in_ranges(&hazards->agent, 1, frame->inside))
			return true;
	return false;
}

struct verdict hazards_judge(const struct hazards *hazards, const struct unwinder *stack,
			     const struct system_call *call, bool blocked)
{
	static const char *const hazard_names[] = {
		[CODE_LIBPTHREAD] = "inside libc",
		[CODE_LIBC] = "inside libc",
		[CODE_LOADER] = "inside the loader",
		[CODE_ALLOCATOR] = "inside the allocator",
	};
	if (blocked && is_idle_in_go(hazards, stack, call))
		return (struct verdict){ 0 };
	if (stack->end != UNWIND_WHOLE)
		return (struct verdict){ "in code with no unwind tables, or in a coroutine" };
	size_t above_root = count_above_root(hazards, stack), depth = above_root;
	if (!above_root)
		return (struct verdict){ "starting, ending, or in a library's constructor" };
	if (is_busy_in_agent(hazards, stack, blocked))
		return (struct verdict){ "inside one of our hooks" };
	enum code_kind kind = CODE_PROGRAM;
	while (depth && (kind = kind_of(hazards, &stack->frames[depth - 1])) == CODE_PROGRAM)
		depth--;
	if (!depth || only_leads_to_call(hazards, stack, depth, call, blocked) ||
	    is_at_start_of_dlopen(hazards, stack, depth, call))
		return (struct verdict){ 0 };
	return (struct verdict){ hazard_names[kind],
				 depth < above_root ? stack->frames[depth].pc : 0 };
}
