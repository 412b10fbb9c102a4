// The `heap` tool: total, live and peak allocations by stack. It has the options of tally.h, and:
//
//   sample=BYTES   count about one block in that many bytes
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tools/heap/blocks.h"
#include "tools/heap/mappings.h"
#include "tools/heap/threads.h"
#include "tools/heap/wrappers.h"

#define MAX_INTERVAL ((int64_t)1 << 32)

static int64_t anonymous_at_start;

static int64_t kilobytes_after(const char *status, const char *key)
{
	const char *at = strstr(status, key);
	int64_t value = 0;
	for (at = at ? at + strlen(key) : NULL; at && *at && *at != '\n'; at++)
		value = *at >= '0' && *at <= '9' ? value * 10 + (*at - '0') : value;
	return at ? value : LATT_UNKNOWN;
}

// Resident or swapped, and without the counters.
static int64_t anonymous_bytes(void)
{
	char status[8192] = "";
	int fd = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return LATT_UNKNOWN;
	ssize_t size = read(fd, status, sizeof(status) - 1);
	close(fd);
	int64_t resident = kilobytes_after(status, "\nRssAnon:");
	int64_t swapped = kilobytes_after(status, "\nVmSwap:");
	if (size < 0 || resident == LATT_UNKNOWN || swapped == LATT_UNKNOWN)
		return LATT_UNKNOWN;
	return (resident + swapped) * 1024 - (int64_t)memory_used();
}

static int start(struct latt_tool *tool)
{
	static pid_t pid;
	int64_t interval = 0;
	if (!tally_option(tool, "sample", 2, MAX_INTERVAL, &interval))
		return -EINVAL;
	sampling_interval = interval;
	threads_begin();
	blocks_begin(pid != getpid());
	mappings_begin(pid != getpid());
	pid = getpid();
	latt_stay_for_destructors(tool, true); // What they free is no leak.
	int error = tally_explain(tool, wrappers_install(tool));
	anonymous_at_start = anonymous_bytes();
	return error;
}

static int join(struct latt_tool *tool)
{
	int64_t interval = sampling_interval;
	if (!tally_option(tool, "sample", 2, MAX_INTERVAL, &interval))
		return -EINVAL;
	if (interval == sampling_interval)
		return 0;
	latt_log(tool, "it is being recorded there with other sampling; leave out --sample, or "
		       "detach that first");
	return -EBUSY;
}

static bool stop(void)
{
	return blocks_drain() && mappings_drain();
}

static void release(void)
{
	blocks_release();
	mappings_release();
}

static void derive(struct entry *entry, bool is_snapshot, int64_t *values)
{
	// The counters were read one after the other, while threads went on.
	int64_t live_count = values[ALLOCATED_COUNT] - values[FREED_COUNT];
	values[FREED_COUNT] = live_count > 0 ? (live_count + COUNT_PARTS / 2) / COUNT_PARTS : 0;
	values[ALLOCATED_COUNT] = (values[ALLOCATED_COUNT] + COUNT_PARTS / 2) / COUNT_PARTS;
	values[LIVE_AT_SNAPSHOT] = values[LIVE_BYTES] - values[LIVE_AT_SNAPSHOT];
	if (is_snapshot)
		entry->counters[LIVE_AT_SNAPSHOT] = values[LIVE_BYTES];
}

static size_t describe(struct latt_field *fields)
{
	int64_t now = anonymous_bytes();
	bool is_known = now != LATT_UNKNOWN && anonymous_at_start != LATT_UNKNOWN;
	fields[0] = (struct latt_field){ "sample", LATT_FIELD_INT, .integer = sampling_interval };
	fields[1] = (struct latt_field){ "anonymous_growth", LATT_FIELD_INT,
					 .integer = is_known ? now - anonymous_at_start
							     : LATT_UNKNOWN };
	return 2;
}

const struct tally_kind tally_kind = {
	{ "alloc_objects", "alloc_space", "inuse_objects", "inuse_space", "peak_space", "growth" },
	start,
	join,
	stop,
	release,
	derive,
	describe,
};
