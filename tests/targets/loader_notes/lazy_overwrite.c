// A library whose one lazy slot is patched while the loader is resolving it. The resolver of an
// indirect function runs at that moment, and stands in for another thread.
#include <link.h>

static int original(void)
{
	return 1;
}

static int wrapper(void)
{
	return 2;
}

static void **volatile slot;
static volatile int patched;

static void *resolve(void)
{
	const ElfW(Dyn) *entry = _DYNAMIC;
	while (entry->d_tag != DT_PLTGOT)
		entry++;
	slot = (void **)entry->d_un.d_ptr + 3; // The first three are the loader's.
	*slot = wrapper;
	patched++;
	return original;
}

int function(void) __attribute__((ifunc("resolve")));

// Returns whether the patch was made during the first call, and is gone by the second.
int patch_is_lost(void)
{
	return !patched && function() == 1 && patched && *slot == original && function() == 1;
}
