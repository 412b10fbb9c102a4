#include "libattach/core/bridge.h"

#include <link.h>
#include <string.h>

#include "cpu.h"
#include "proto/macros.h"
#include "proto/strings.h"

const char *const bridge_basics[BRIDGE_BASIC_COUNT] = { "libc.so.6", "libpthread.so.0",
							"libdl.so.2", CPU_LOADER_SONAME };

bool bridge_is_basic(const char *soname)
{
	FOR_EACH (basic, bridge_basics, BRIDGE_BASIC_COUNT)
		if (strcmp(soname, *basic) == 0)
			return true;
	return false;
}

bool is_part_of_glibc(const char *soname)
{
	static const char *const parts[] = {
		"libm.so.",    "libmvec.so.",	      "libpthread.so.",	  "libdl.so.",
		"librt.so.",   "libutil.so.",	      "libanl.so.",	  "libresolv.so.",
		"libnsl.so.1", "libBrokenLocale.so.", "libthread_db.so.", "libc_malloc_debug.so.",
	};
	FOR_EACH (part, parts, ARRAY_SIZE(parts))
		if (has_prefix(soname, *part))
			return true;
	return bridge_is_basic(soname);
}

bool is_bridge(const struct reader *reader, uint64_t library)
{
	uint64_t dynamic = read_word_or_0(reader, library + offsetof(struct link_map, l_ld));
	return read_word_or_0(reader, dynamic) == BRIDGE_TAG;
}

bool is_isolated(const struct reader *reader, const struct link_entry *entry)
{
	if (!entry->namespace_id)
		return false;
	uint64_t first = entry->address;
	for (int steps = 0; steps < MAX_LIBRARIES; steps++) {
		uint64_t previous =
			read_word_or_0(reader, first + offsetof(struct link_map, l_prev));
		if (!previous)
			return is_bridge(reader, first);
		first = previous;
	}
	return false;
}
