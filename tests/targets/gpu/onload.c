// A tool for HSA_TOOLS_LIB, which knows nothing of lateattach. It prints each call of one function.
// With SHRINK it instead makes the core table look like that of some unknown, smaller release.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct table {
	uint32_t major, size, step, reserved;
	void *entries[];
};

#define SIGNAL_LOAD_RELAXED 39

static int64_t (*next_load)(uint64_t);

static int64_t load(uint64_t signal)
{
	fputs("call\n", stderr);
	return next_load(signal);
}

bool OnLoad(struct table *root, uint64_t version, uint64_t failed_count, const char *const *failed)
{
	struct table *core = root->entries[0];
#ifdef SHRINK
	core->size = SHRINK;
#endif
	next_load = core->entries[SIGNAL_LOAD_RELAXED];
	core->entries[SIGNAL_LOAD_RELAXED] = load;
	return version == root->major;
}

void OnUnload(void)
{
	fputs("unloaded\n", stderr);
}
