// Spends its time in dl_iterate_phdr's callback: its own code, under the loader's lock.
#include <link.h>

#include "hostile/hostile.h"

struct walk {
	unsigned long long adds;
	int libraries;
};

static int visit(struct dl_phdr_info *library, size_t size, void *context)
{
	struct walk *walk = context;
	if (!walk->libraries++)
		walk->adds = library->dlpi_adds;
	// The lock promises that the list stands still.
	CHECK(library->dlpi_adds == walk->adds);
	for (volatile int spin = 0; spin < 200; spin++)
		CHECK(library->dlpi_name);
	return 0;
}

void hostile_begin(void)
{
}

void hostile_step(void)
{
	struct walk walk = { 0 };
	dl_iterate_phdr(visit, &walk);
	CHECK(walk.libraries >= 3);
}
