#include "agent/runtimes/ompt/slots.h"

#include <sys/mman.h>

#include "libattach/core/sys.h"

#define MAX_BLOCKS (1U << 22)
#define FIRST_BLOCKS 4096
#define REST_TURNS 1024 // How far the search goes on before a block is used again.

// A handle is a generation and then an index. So one that outlives its block is known for that.
struct block {
	_Atomic uint32_t generation; // Odd while it is in use.
	_Atomic uint32_t rests_until;
	ompt_data words[OMPT_MAX_TOOLS];
};

static struct block *blocks;
// Only the first `span` are used, and at most half of those at a time.
static _Atomic uint32_t span = FIRST_BLOCKS, used, turn;

bool ompt_slots_init(void)
{
	blocks = sys_map(NULL, MAX_BLOCKS * sizeof(*blocks), PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
	return blocks;
}

static bool reserve(void)
{
	uint32_t count = ++used, size = span;
	if (count > MAX_BLOCKS / 2) {
		used--;
		return false;
	}
	while (count > size / 2 && !atomic_compare_exchange_weak(&span, &size, 2 * size))
		continue;
	return true;
}

// Returns 0 if there is no room.
static uint64_t allocate(void)
{
	if (!reserve())
		return 0;
	for (;;) {
		uint32_t now = turn++, index = now % span;
		struct block *block = &blocks[index];
		uint32_t generation = block->generation;
		if (generation % 2 || (generation && block->rests_until - now <= REST_TURNS) ||
		    !atomic_compare_exchange_strong(&block->generation, &generation,
						    generation + 1))
			continue;
		for (size_t tool = 0; tool < OMPT_MAX_TOOLS; tool++)
			block->words[tool] = 0;
		return (uint64_t)(generation + 1) << 32 | index;
	}
}

static void release(uint64_t handle)
{
	struct block *block = &blocks[handle % MAX_BLOCKS];
	uint32_t generation = (uint32_t)(handle >> 32);
	if (!handle || block->generation != generation)
		return;
	block->rests_until = turn + REST_TURNS;
	if (atomic_compare_exchange_strong(&block->generation, &generation, generation + 1))
		used--;
}

void ompt_slots_release(const ompt_data *shared)
{
	if (shared)
		release(*shared);
}

ompt_data *ompt_slot(ompt_data *shared, size_t tool)
{
	static ompt_data nowhere[OMPT_MAX_TOOLS];
	if (!shared)
		return NULL;
	uint64_t handle = *shared, fresh = handle ? 0 : allocate();
	if (fresh && atomic_compare_exchange_strong((_Atomic ompt_data *)shared, &handle, fresh))
		handle = fresh;
	else
		release(fresh);
	struct block *block = &blocks[handle % MAX_BLOCKS];
	if (handle && block->generation - (uint32_t)(handle >> 32) <= 1)
		return &block->words[tool];
	nowhere[tool] = 0;
	return &nowhere[tool];
}
