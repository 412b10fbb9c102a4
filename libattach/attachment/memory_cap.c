#include "libattach/attachment/memory_cap.h"

#include <stdio.h>
#include <string.h>

#include "libattach/process/cgroup.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define USUAL_CAP ((int64_t)256 << 20)
#define SHARE_OF_HEADROOM 4
#define SHARE_OF_CGROUP 64

static bool takes_a_cap(const char *tool)
{
	static const char *const tools[] = { "heap", "io", "locks", "functions" };
	FOR_EACH (each, tools, ARRAY_SIZE(tools))
		if (strcmp(*each, tool) == 0)
			return true;
	return false;
}

// A cgroup's usage includes its page cache, so one that seems full still gets a small share.
static int64_t choose_cap(const struct latt_process *process)
{
	struct cgroup_memory cgroup;
	if (cgroup_read_memory(process->live_directory, &cgroup) || cgroup.limit == INT64_MAX)
		return USUAL_CAP;
	int64_t headroom = cgroup.usage == LATT_UNKNOWN ? 0 : cgroup.limit - cgroup.usage;
	int64_t share = GREATER(headroom / SHARE_OF_HEADROOM, cgroup.limit / SHARE_OF_CGROUP);
	return LESSER(USUAL_CAP, GREATER(share, MEMORY_CAP_LEAST));
}

void memory_cap_add(const struct latt_process *process, const char *tool, char *options,
		    size_t size)
{
	if (!takes_a_cap(tool) || has_prefix(options, "limit=") || strstr(options, ",limit="))
		return;
	size_t used = strlen(options);
	int length = snprintf(options + used, size - used, "%slimit=%ld", used ? "," : "",
			      choose_cap(process));
	if ((size_t)length >= size - used)
		options[used] = '\0';
}
