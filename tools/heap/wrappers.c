#include "tools/heap/wrappers.h"

#include <lateattach/heap.h>

#include "tools/heap/blocks.h"
#include "tools/heap/mappings.h"
#include "tools/heap/threads.h"
#include "tools/tally/libraries.h"

// What is rare stays apart, so that the usual way through a wrapper saves few registers.
#define APART __attribute__((noinline))
#define USUALLY(condition) __builtin_expect(!!(condition), 1)

// An address in the allocator's library, unless that is the program.
static uint64_t allocator;
static void *control_thread;

// A stack that is whole and empty is that of a call which libc makes for lateattach.
static bool take_programs_stack(struct stack *ret)
{
	return __builtin_thread_pointer() != control_thread && stack_take(tally.tool, ret) &&
	       (ret->depth || ret->truncated);
}

APART static void *record(struct thread *thread, void *block, size_t size)
{
	struct stack stack;
	if (sampler_chooses(&thread->sampler, size) && take_programs_stack(&stack))
		blocks_add(block, size, &stack);
	return block;
}

// One of these functions may call another, as `new` calls malloc(), and the innermost counts. That
// takes no flag which an exception could leave set.
static inline struct thread *begin(struct thread *thread)
{
	if (thread)
		thread->last_block = NULL;
	return thread;
}

static inline void *end(struct thread *thread, void *block, size_t size)
{
	if (!thread || !block || thread->last_block == block)
		return block;
	thread->last_block = block;
	return USUALLY(sampler_passes(&thread->sampler, size)) ? block
							       : record(thread, block, size);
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

APART static void *allocate_unseated(size_t a, size_t b, size_t c, size_t d, function *next,
				     size_t size)
{
	struct thread *thread = begin(thread_get());
	return end(thread, next(a, b, c, d), size);
}

#define ALLOCATES(name, size)                                                                \
	WRAPPER(name)                                                                        \
	{                                                                                    \
		struct thread *thread = begin(thread_if_seated());                           \
		return USUALLY(thread) ? end(thread, next_##name(a, b, c, d), (size))        \
				       : allocate_unseated(a, b, c, d, next_##name, (size)); \
	}

APART static void *forget_and_free(size_t a, size_t b, size_t c, size_t d, function *next)
{
	forget((void *)a);
	return next(a, b, c, d);
}

#define FREES(name)                                                        \
	WRAPPER(name)                                                      \
	{                                                                  \
		return USUALLY(!blocks_may_hold((void *)a))                \
			       ? next_##name(a, b, c, d)                   \
			       : forget_and_free(a, b, c, d, next_##name); \
	}

// NULL is a failure, unless the size was 0.
#define REALLOCATES(name, size, is_empty)                    \
	WRAPPER(name)                                        \
	{                                                    \
		const struct latt_tool *owner = tally.tool;  \
		struct thread *thread = begin(thread_get()); \
		struct block old = forget((void *)a);        \
		void *block = next_##name(a, b, c, d);       \
		if (!block && !(is_empty))                   \
			blocks_restore(old, owner);          \
		return end(thread, block, (size));           \
	}

#define STORES(name, size)                                   \
	WRAPPER(name)                                        \
	{                                                    \
		struct thread *thread = begin(thread_get()); \
		void *result = next_##name(a, b, c, d);      \
		if (!(int)(intptr_t)result)                  \
			end(thread, *(void **)a, (size));    \
		return result;                               \
	}

// jemalloc's xallocx(block, least, extra, flags) returns the size that the block now has, where it
// is.
#define RESIZES(name)                                                        \
	WRAPPER(name)                                                        \
	{                                                                    \
		const struct latt_tool *owner = tally.tool;                  \
		struct thread *thread = begin(thread_get());                 \
		struct block old = forget((void *)a);                        \
		size_t size = (size_t)next_##name(a, b, c, d);               \
		if (size < b)                                                \
			blocks_restore(old, owner);                          \
		else                                                         \
			end(thread, (void *)a, size - b < c ? size : b + c); \
		return (void *)size;                                         \
	}

// Each has a wrapper of its own, since one that is shared would have to ask where to go on.
// clang-format off
#define BLOCK_FUNCTIONS(X)                                                                        \
	C_FUNCTIONS(X, ) X(ALLOCATES, aligned_alloc, b) X(FREES, free_aligned_sized)              \
	X(REALLOCATES, reallocarray, b * c, !b || !c)                                             \
	CXX_FUNCTIONS(X, _Znw, _Zdl) CXX_FUNCTIONS(X, _Zna, _Zda)                                 \
	X(ALLOCATES, mallocx, a) X(REALLOCATES, rallocx, b, false) X(RESIZES, xallocx)            \
	X(FREES, dallocx) X(FREES, sdallocx)                                                      \
	C_FUNCTIONS(X, tc_) X(ALLOCATES, tc_malloc_skip_new_handler, a)                           \
	TC_FUNCTIONS(X, tc_new, tc_delete) TC_FUNCTIONS(X, tc_newarray, tc_deletearray)
#define C_FUNCTIONS(X, prefix)                                                                    \
	X(ALLOCATES, prefix##malloc, a) X(ALLOCATES, prefix##calloc, a * b)                       \
	X(ALLOCATES, prefix##valloc, a) X(ALLOCATES, prefix##pvalloc, a)                          \
	X(ALLOCATES, prefix##memalign, b) X(STORES, prefix##posix_memalign, c)                    \
	X(REALLOCATES, prefix##realloc, b, !b)                                                    \
	X(FREES, prefix##free) X(FREES, prefix##cfree) X(FREES, prefix##free_sized)
#define CXX_FUNCTIONS(X, new, delete)                                                             \
	X(ALLOCATES, new##m, a) X(ALLOCATES, new##mRKSt9nothrow_t, a)                             \
	X(ALLOCATES, new##mSt11align_val_t, a) X(ALLOCATES, new##mSt11align_val_tRKSt9nothrow_t, a) \
	X(FREES, delete##Pv) X(FREES, delete##Pvm) X(FREES, delete##PvRKSt9nothrow_t)             \
	X(FREES, delete##PvSt11align_val_t) X(FREES, delete##PvmSt11align_val_t)                  \
	X(FREES, delete##PvSt11align_val_tRKSt9nothrow_t)
#define TC_FUNCTIONS(X, new, delete)                                                              \
	X(ALLOCATES, new, a) X(ALLOCATES, new##_nothrow, a) X(ALLOCATES, new##_aligned, a)        \
	X(ALLOCATES, new##_aligned_nothrow, a)                                                    \
	X(FREES, delete) X(FREES, delete##_sized) X(FREES, delete##_nothrow)                      \
	X(FREES, delete##_aligned) X(FREES, delete##_sized_aligned)                               \
	X(FREES, delete##_aligned_nothrow)
// clang-format on

#define DEFINE(shape, ...) shape(__VA_ARGS__)
BLOCK_FUNCTIONS(DEFINE)

// What an allocator maps, it hands out again as blocks.
APART static void record_mapping(const void *address, size_t size)
{
	struct stack stack;
	if (!take_programs_stack(&stack))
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

// As for realloc(), the old place is forgotten before another thread can get it.
static void *wrap_mremap(void *old, size_t old_size, size_t size, int flags, void *wanted)
{
	const struct latt_tool *owner = tally.tool;
	struct range removed = mappings_remove(old, old_size);
	void *address = next_mremap(old, old_size, size, flags, wanted);
	if (address == MAP_FAILED || flags & MREMAP_DONTUNMAP)
		mappings_restore(removed, owner);
	if (address != MAP_FAILED && flags & MREMAP_FIXED)
		mappings_remove(address, size);
	if (address != MAP_FAILED && removed.entry)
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
	static struct latt_library_info program, library;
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
	control_thread = __builtin_thread_pointer();
	find_allocator(tool);
	int error = 0;
	for (size_t i = 0; i < COUNT_OF(wrappers) && !error; i++)
		error = latt_wrap(tool, wrappers[i].name, NULL, wrappers[i].wrapper,
				  wrappers[i].next, LATT_WRAP_OPTIONAL);
	return error;
}
