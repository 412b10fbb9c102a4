// A tool that hooks the probes which its options name, and counts or logs them.
#include <execinfo.h>
#include <lateattach/tool.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef PRIORITY
#define PRIORITY 0
#endif

const struct latt_tool_info latt_tool_info = { sizeof(latt_tool_info), .priority = PRIORITY };

static atomic_long count;
static bool logs, unwinds;

static void log_probe(struct latt_tool *tool, const struct latt_probe_info *probe)
{
	char text[512] = "";
	int length = 0;
	for (int i = 0; i < probe->argument_count; i++)
		length += sprintf(text + length, probe->unknown >> i & 1 ? " ?" : " %ld",
				  probe->arguments[i]);
	latt_log(tool, "%s%s", probe->name, text);
}

static void log_stack(struct latt_tool *tool)
{
	void *frames[32];
	for (int i = 0, depth = backtrace(frames, 32); i < depth; i++)
		latt_log(tool, "frame %p", frames[i]);
}

static void on_probe(struct latt_tool *tool, const struct latt_probe_info *probe, void *context)
{
	count++;
	errno = ENOTTY;
	__asm__ volatile("pxor %%xmm0, %%xmm0\n pxor %%xmm11, %%xmm11" : : : "xmm0", "xmm11");
	if (logs)
		log_probe(tool, probe);
	if (unwinds)
		log_stack(tool);
}

int latt_tool_init(struct latt_tool *tool)
{
	const char *probes = latt_option(tool, "probes"), *in = latt_option(tool, "in");
	const char *flips = latt_option(tool, "flips");
	logs = latt_option(tool, "log");
	unwinds = latt_option(tool, "unwind");
	count = 0;
	if (unwinds)
		backtrace(&(void *){ 0 }, 1); // It loads the unwinder.
	for (long left = flips ? strtol(flips, NULL, 10) : 0; left; left--)
		if (latt_on_probe(tool, probes, in, on_probe, NULL, 0) <= 0 ||
		    latt_off_probe(tool, probes) != 0)
			return -1;
	return latt_log(tool, "hooked %d", latt_on_probe(tool, probes, in, on_probe, NULL, 0));
}

void latt_tool_fini(struct latt_tool *tool)
{
	latt_log(tool, "count %ld", (long)count);
}
