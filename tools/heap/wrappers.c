#include "tools/heap/wrappers.h"

#include <lateattach/heap.h>

#include "tools/heap/blocks.h"
#include "tools/heap/mappings.h"
#include "tools/tally/libraries.h"

#define APART __attribute__((noinline))

// One of these functions may call another, as `new` calls malloc(), and the innermost counts. That
// takes no flag which an exception could leave set.
struct thread {
	const void *last_block; // What a wrapper has just dealt with.
	struct sampler sampler;
	bool is_ours;
};

// An address in the allocator's library, unless that is the program.
static uint64_t allocator;

static inline struct thread *begin(void)
{
	struct thread *thread = latt_thread_data(tally.tool);
	if (thread)
		thread->last_block = NULL;
	return thread;
}

APART static void record(const void *block, size_t size)
{
	struct stack stack;
	if (stack_take(tally.tool, &stack))
		blocks_add(block, size, &stack);
}

static inline void *end(struct thread *thread, void *block, size_t size)
{
	if (!thread || !block || thread->last_block == block)
		return block;
	thread->last_block = block;
	if (sampler_chooses(&thread->sampler, size) && !thread->is_ours)
		record(block, size);
	return block;
}

static inline struct block forget(const void *block)
{
	return block && blocks_may_hold(block) ? blocks_remove(block) : (struct block){ 0 };
}

// All arguments are words in registers, so one type serves each function that has up to four.
typedef void *function(size_t a, size_t b, size_t c, size_t d);
#define WRAPPER(name)                 \
	static function *next_##name; \
	static void *wrap_##name(size_t a, size_t b, size_t c, size_t d)

#define ALLOCATES(name, size)                                        \
	WRAPPER(name)                                                \
	{                                                            \
		struct thread *thread = begin();                     \
		return end(thread, next_##name(a, b, c, d), (size)); \
	}

#define FREES(name)                             \
	WRAPPER(name)                           \
	{                                       \
		forget((void *)a);              \
		return next_##name(a, b, c, d); \
	}

// NULL is a failure, unless the size was 0.
#define REALLOCATES(name, size, is_empty)                   \
	WRAPPER(name)                                       \
	{                                                   \
		const struct latt_tool *owner = tally.tool; \
		struct thread *thread = begin();            \
		struct block old = forget((void *)a);       \
		void *block = next_##name(a, b, c, d);      \
		if (!block && !(is_empty))                  \
			blocks_restore(old, owner);         \
		return end(thread, block, (size));          \
	}

#define STORES(name, size)                                \
	WRAPPER(name)                                     \
	{                                                 \
		struct thread *thread = begin();          \
		void *result = next_##name(a, b, c, d);   \
		if (!(int)(intptr_t)result)               \
			end(thread, *(void **)a, (size)); \
		return result;                            \
	}

// Each has a wrapper of its own, since one that is shared would have to ask where to go on.
// clang-format off
#define BLOCK_FUNCTIONS(X)                                                                        \
	X(ALLOCATES, malloc, a) X(ALLOCATES, calloc, a * b) X(ALLOCATES, valloc, a)               \
	X(ALLOCATES, pvalloc, a) X(ALLOCATES, aligned_alloc, b) X(ALLOCATES, memalign, b)         \
	X(STORES, posix_memalign, c) X(REALLOCATES, realloc, b, !b)                               \
	X(REALLOCATES, reallocarray, b * c, !b || !c) X(FREES, free) X(FREES, cfree)              \
	X(FREES, free_sized) X(FREES, free_aligned_sized)                                         \
	X(ALLOCATES, mallocx, a) X(REALLOCATES, rallocx, b, false) X(FREES, dallocx)              \
	X(FREES, sdallocx)                                                                        \
	X(ALLOCATES, tc_malloc, a) X(ALLOCATES, tc_calloc, a * b) X(ALLOCATES, tc_memalign, b)    \
	X(STORES, tc_posix_memalign, c) X(REALLOCATES, tc_realloc, b, !b) X(FREES, tc_free)       \
	X(FREES, tc_free_sized)                                                                   \
	CXX_FUNCTIONS(X, _Znw, _Zdl) CXX_FUNCTIONS(X, _Zna, _Zda)
#define CXX_FUNCTIONS(X, new, delete)                                                             \
	X(ALLOCATES, new##m, a) X(ALLOCATES, new##mRKSt9nothrow_t, a)                             \
	X(ALLOCATES, new##mSt11align_val_t, a) X(ALLOCATES, new##mSt11align_val_tRKSt9nothrow_t, a) \
	X(FREES, delete##Pv) X(FREES, delete##Pvm) X(FREES, delete##PvRKSt9nothrow_t)             \
	X(FREES, delete##PvSt11align_val_t) X(FREES, delete##PvmSt11align_val_t)                  \
	X(FREES, delete##PvSt11align_val_tRKSt9nothrow_t)
// clang-format on

#define DEFINE(shape, ...) shape(__VA_ARGS__)
BLOCK_FUNCTIONS(DEFINE)

// What an allocator maps, it hands out again as blocks.
APART static void record_mapping(const void *address, size_t size)
{
	const struct thread *thread = latt_thread_data(tally.tool);
	struct stack stack;
	if (!thread || thread->is_ours || !stack_take(tally.tool, &stack))
		return;
	if (!allocator || !stack.depth ||
	    libraries_find(stack.frames[0]) != libraries_find(allocator))
		mappings_add(address, size, &stack);
}

typedef void *mapper(void *, size_t, int, int, int, off_t);
static mapper *next_mmap, *next_mmap64;
static int (*next_munmap)(void *, size_t);
static void *(*next_mremap)(void *, size_t, size_t, int, void *);

static void *note_mapping(void *address, size_t size, int protection, int flags)
{
	if (address != MAP_FAILED && flags & MAP_FIXED)
		mappings_remove(address, size);
	if (address != MAP_FAILED && flags & MAP_ANONYMOUS && protection != PROT_NONE)
		record_mapping(address, size);
	return address;
}

static void *wrap_mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset)
{
	return note_mapping(next_mmap(hint, size, protection, flags, fd, offset), size, protection,
			    flags);
}

static void *wrap_mmap64(void *hint, size_t size, int protection, int flags, int fd, off_t offset)
{
	return note_mapping(next_mmap64(hint, size, protection, flags, fd, offset), size,
			    protection, flags);
}

static int wrap_munmap(void *address, size_t size)
{
	if ((uintptr_t)address == LATT_HEAP_SNAPSHOT_ADDRESS && !size && tally_snapshot())
		return 0;
	mappings_remove(address, size);
	return next_munmap(address, size);
}

static void *wrap_mremap(void *old, size_t old_size, size_t size, int flags, void *wanted)
{
	bool is_known = mappings_remove(old, old_size);
	void *address = next_mremap(old, old_size, size, flags, wanted);
	if (is_known && address == MAP_FAILED)
		record_mapping(old, old_size);
	else if (is_known)
		record_mapping(address, size);
	return address;
}

#define ROW(shape, name, ...) { #name, (void *)wrap_##name, (void *)&next_##name },
static const struct {
	const char *name;
	void *wrapper, *next;
} wrappers[] = { BLOCK_FUNCTIONS(ROW) ROW(, mmap) ROW(, mmap64) ROW(, munmap) ROW(, mremap) };

static void find_allocator(struct latt_tool *tool)
{
	static struct latt_library program, library;
	program.size = library.size = sizeof(library);
	void *address = NULL;
	allocator = 0;
	if (latt_find_symbol(tool, "malloc", NULL, (void *)&address) ||
	    latt_find_library(tool, NULL, address, &library) ||
	    latt_find_library(tool, "*", NULL, &program))
		return;
	if (library.id == program.id)
		latt_log(tool, "the allocator is linked into the program, so only the blocks of "
			       "libraries are seen, and the allocator's own mappings");
	else
		allocator = (uint64_t)address;
}

int wrappers_install(struct latt_tool *tool)
{
	struct thread *thread = latt_thread_data(tool);
	if (!thread)
		return -ENOMEM;
	thread->is_ours = true;
	find_allocator(tool);
	int error = 0;
	for (size_t i = 0; i < COUNT_OF(wrappers) && !error; i++)
		error = latt_wrap(tool, wrappers[i].name, NULL, wrappers[i].wrapper,
				  wrappers[i].next, LATT_WRAP_OPTIONAL);
	return error;
}
