#include "tools/tally/libraries.h"

#include <string.h>

#include "tools/tally/table.h"

#define MAX_LIBRARIES 65535

_Atomic uint32_t libraries_epoch;
static struct library libraries[MAX_LIBRARIES + 1];
static _Atomic uint32_t count;

// The loader's lock, or the queue behind a replay, keeps these events apart.
static void on_load(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	const char *path = table_text(event->library.path ?: "");
	const char *build_id = table_text(event->library.build_id ?: "");
	uint32_t number = 1;
	while (number <= count &&
	       (libraries[number].bias != event->library.bias || libraries[number].path != path ||
		libraries[number].build_id != build_id))
		number++;
	if (number > MAX_LIBRARIES)
		return;
	if (number > count) {
		libraries[number] = (struct library){ event->library.bias, 0, path, build_id };
		count = number;
	}
	// The loader is listed in each namespace, and stays when one goes.
	if (!libraries[number].id)
		libraries[number].id = event->id;
	libraries_epoch++;
}

static void on_unload(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	for (uint32_t number = 1; number <= count; number++)
		if (libraries[number].id == event->id)
			libraries[number].id = 0;
}

int libraries_follow(struct latt_tool *tool)
{
	return latt_subscribe(tool, LATT_EVENT_LIBRARY_LOAD, on_load, NULL)
		       ?: latt_subscribe(tool, LATT_EVENT_LIBRARY_UNLOAD, on_unload, NULL);
}

void libraries_forget(void)
{
	count = 0;
}

uint32_t libraries_count(void)
{
	return count;
}

const struct library *libraries_get(uint32_t number)
{
	return &libraries[number];
}

uint32_t libraries_find(uint64_t address)
{
	uint32_t best = 0;
	for (uint32_t number = count; number; number--)
		if (libraries[number].bias <= address &&
		    libraries[number].bias >= libraries[best].bias && libraries[number].id)
			best = number;
	return best;
}
