/** @file
 * SDT probe points, as <sys/sdt.h> makes them, for tools. <lateattach/tool.h> includes this.
 *
 * `probes` is a pattern for "provider:name", and `libraries` one for the libraries that hold them,
 * both as in <lateattach/tool_wrap.h>. These calls take the loader's lock as the ones there do.
 */
#ifndef LATEATTACH_TOOL_PROBE_H
#define LATEATTACH_TOOL_PROBE_H

#include <lateattach/tool.h>

#define LATT_MAX_PROBE_ARGUMENTS 12

/** A thread's passing one probe point. It grows at its end. */
struct latt_probe_info {
	const char *name;    /**< "provider:name". It stays valid for good. */
	const void *address; /**< Several points may have one name. */
	int32_t tid;
	uint16_t argument_count;
	uint16_t unknown; /**< A bit for each argument that could not be read, and is 0. */
	/** Each is extended as its type says. One of floating point has its bits. */
	int64_t arguments[LATT_MAX_PROBE_ARGUMENTS];
};

/**
 * Calls `hook` at each of those probe points, in libraries that are loaded later too, until the
 * tool finishes. It runs as one from latt_hook() does, and cannot change what the program does.
 *
 * Returns how many points are hooked now. The user is told the name of each that cannot be, and if
 * none matches yet, unless `flags` has LATT_WRAP_OPTIONAL. Fails with -ENOTSUP if some match and
 * none can be hooked, and with -ENOSPC past 64 of these calls from all tools together.
 */
static inline int latt_on_probe(struct latt_tool *tool, const char *probes, const char *libraries,
				latt_probe_hook *hook, void *context, unsigned flags)
{
	return LATT_TOOL_CALL(tool, on_probe, probes, libraries, hook, context, flags);
}

/**
 * Undoes the tool's calls that were given just this text; -ENOENT if none was. A hook that has
 * begun may still be running.
 */
static inline int latt_off_probe(struct latt_tool *tool, const char *probes)
{
	return LATT_TOOL_CALL(tool, off_probe, probes);
}

#endif
