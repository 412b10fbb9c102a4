#include "agent/patch/slot_patch.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include "arch/agent.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

void *_Atomic head_detours[ARCH_HEAD_COUNT] __attribute__((aligned(CPU_PAGE_SIZE)));
void *_Atomic head_originals[ARCH_HEAD_COUNT]; // NULL for a head that is free.

static size_t first_free;

static size_t index_of(const void *head)
{
	return ((uintptr_t)head - (uintptr_t)arch_heads) / ARCH_HEAD_SIZE;
}

bool slot_chain_init(struct slot_chain *chain, void *original)
{
	static bool wiped_on_fork;
	if (!wiped_on_fork)
		wiped_on_fork = !SYS(madvise, head_detours, sizeof(head_detours), MADV_WIPEONFORK);
	while (first_free < ARCH_HEAD_COUNT && head_originals[first_free])
		first_free++;
	if (first_free == ARCH_HEAD_COUNT || !wiped_on_fork)
		return false;
	head_originals[first_free] = original;
	*chain = (struct slot_chain){ arch_heads + first_free * ARCH_HEAD_SIZE, original };
	return true;
}

void slot_chain_deinit(struct slot_chain *chain)
{
	size_t index = index_of(chain->head);
	head_detours[index] = NULL;
	head_originals[index] = NULL;
	first_free = LESSER(first_free, index);
}

// From the inside out, so that no thread reaches a wrapper that has nowhere to go.
static void *connect(const struct slot_chain *chain, const struct slot_link *link)
{
	if (!link)
		return chain->original;
	*link->next = connect(chain, link->following);
	return link->wrapper;
}

void slot_chain_refresh(struct slot_chain *chain)
{
	head_detours[index_of(chain->head)] = chain->first ? connect(chain, chain->first) : NULL;
}

static struct slot_link **find_place(struct slot_chain *chain, const struct slot_link *link)
{
	struct slot_link **place = &chain->first;
	while (*place && *place != link && *(*place)->rank <= *link->rank)
		place = &(*place)->following;
	return place;
}

void slot_chain_add(struct slot_chain *chain, struct slot_link *link)
{
	struct slot_link **place = find_place(chain, link);
	if (*place == link)
		return;
	link->following = *place;
	*place = link;
	slot_chain_refresh(chain);
}

void slot_chain_remove(struct slot_chain *chain, struct slot_link *link)
{
	struct slot_link **place = &chain->first;
	while (*place && *place != link)
		place = &(*place)->following;
	if (*place)
		*place = (*place)->following;
	slot_chain_refresh(chain);
}

void *_Atomic *slot_chain_target(const struct slot_chain *chain)
{
	return &head_originals[index_of(chain->head)];
}

void *slot_original(void *value)
{
	return index_of(value) < ARCH_HEAD_COUNT ? head_originals[index_of(value)] : value;
}

// The program may have changed a page's rights from what its file says, so we ask the kernel: this
// futex call ORs nothing into the word, atomically, and fails where a write would fault.
static bool is_read_only(void **slot)
{
	uint32_t unused = 0;
	return SYS(futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, slot,
		   FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) < 0;
}

bool slot_write(void **slot, void *expected, void *value)
{
	if (__atomic_load_n(slot, __ATOMIC_RELAXED) != expected)
		return false;
	bool read_only = is_read_only(slot);
	uintptr_t page = ALIGN_DOWN((uintptr_t)slot, CPU_PAGE_SIZE);
	if (read_only && SYS(mprotect, page, CPU_PAGE_SIZE, PROT_READ | PROT_WRITE) < 0)
		return false;
	bool written = __atomic_compare_exchange_n(slot, &expected, value, false, __ATOMIC_SEQ_CST,
						   __ATOMIC_SEQ_CST);
	if (read_only)
		SYS(mprotect, page, CPU_PAGE_SIZE, PROT_READ);
	return written;
}
