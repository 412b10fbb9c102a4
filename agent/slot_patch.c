#include "agent/slot_patch.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include "agent/arch/arch.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

struct slot_chain {
	void *original;
	struct slot_link *first;
};

static struct slot_chain chains[ARCH_THUNK_COUNT];
void *_Atomic thunk_targets[ARCH_THUNK_COUNT];

static void *thunk_of(const struct slot_chain *chain)
{
	return arch_thunks + (chain - chains) * ARCH_THUNK_SIZE;
}

struct slot_chain *slot_chain_for(void *original)
{
	FOR_EACH (chain, chains, ARCH_THUNK_COUNT) {
		if (!chain->original) {
			thunk_targets[chain - chains] = original;
			chain->original = original;
		}
		if (chain->original == original)
			return chain;
	}
	return NULL;
}

void *slot_chain_original(const struct slot_chain *chain)
{
	return chain->original;
}

// A place in a chain, both as the list has it and as calls pass through it.
struct place {
	struct slot_link **link;
	void *_Atomic *target;
};

// Where `link` is, or would go.
static struct place find_place(struct slot_chain *chain, const struct slot_link *link)
{
	struct place place = { &chain->first, &thunk_targets[chain - chains] };
	while (*place.link && *place.link != link && (*place.link)->order <= link->order)
		place = (struct place){ &(*place.link)->following, &(*place.link)->next };
	return place;
}

void slot_chain_add(struct slot_chain *chain, struct slot_link *link)
{
	struct place place = find_place(chain, link);
	if (*place.link == link)
		return;
	link->next = *place.target;
	link->following = *place.link;
	*place.link = link;
	*place.target = link->wrapper;
}

void slot_chain_remove(struct slot_chain *chain, struct slot_link *link)
{
	struct place place = find_place(chain, link);
	if (!*place.link || *place.link != link)
		return;
	*place.target = link->next;
	*place.link = link->following;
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
	bool swapped = __atomic_compare_exchange_n(slot, &expected, value, false, __ATOMIC_SEQ_CST,
						   __ATOMIC_SEQ_CST);
	if (read_only)
		SYS(mprotect, page, CPU_PAGE_SIZE, PROT_READ);
	return swapped;
}

bool slot_redirect(void **slot, void *expected, struct slot_chain *chain)
{
	return *slot == thunk_of(chain) || slot_write(slot, expected, thunk_of(chain));
}

void slot_restore(void **slot, struct slot_chain *chain)
{
	slot_write(slot, thunk_of(chain), chain->original);
}
