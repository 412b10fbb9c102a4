// What kind of program a process runs, and how far it has come.
#include <stdio.h>
#include <string.h>

#include "arch/engine.h"
#include "libattach/inspect/inspection.h"
#include "libattach/threads/phase.h"
#include "proto/macros.h"
#include "proto/schema.h"

const char *inspection_why_no_glibc(const struct inspection *inspection)
{
	const struct loader *loader = &inspection->loader;
	switch (loader->kind) {
	case LIBC_STATIC:
		return "the program is statically linked";
	case LIBC_MUSL:
		return "the program uses musl, and only glibc's structures are known";
	case LIBC_UNKNOWN:
		return "the program's loader is not glibc's";
	case LIBC_GLIBC:
		break;
	}
	if (loader->layout.link_map_tls_image && inspection->thread_source != THREADS_NONE)
		return NULL;
	if (loader->result != WALK_DONE)
		return "the link map is damaged";
	return loader->libc.symbols ? "this glibc's structures were not recognised"
				    : "libc is not loaded yet";
}

// gnu_get_libc_version() does nothing but return the address of a string.
static const char *name_glibc(struct inspection *inspection)
{
	const struct reader *reader = &inspection->loader.process->reader;
	uint64_t size = 0, text = 0;
	uint64_t function = loader_libc_symbol(&inspection->loader, "gnu_get_libc_version", &size);
	char version[24], name[sizeof("glibc ") + sizeof(version)];
	if (!arch_find_references(reader, function, size, REFERENCE_DATA, &text, 1) ||
	    read_string(reader, text, version, sizeof(version)) <= 0 ||
	    version[strspn(version, "0123456789.")])
		return "glibc";
	snprintf(name, sizeof(name), "glibc %s", version);
	return pool_copy_text(inspection->pool, name);
}

void inspect_program(struct inspection *inspection)
{
	const struct loader *loader = &inspection->loader;
	struct latt_snapshot *snapshot = inspection->snapshot;
	const char *why = inspection_why_no_glibc(inspection);

	snapshot->exe = pool_copy_text(inspection->pool, loader->exe);
	if (!loader->exe)
		inspection_note_gap(inspection, "exe", "the kernel does not give its path");

	if (loader->kind == LIBC_GLIBC)
		snapshot->libc = name_glibc(inspection);
	else if (loader->kind == LIBC_MUSL)
		snapshot->libc = "musl";
	else
		inspection_note_gap(inspection, "libc", "%s", why);

	snapshot->phase = schema_phase_name(phase_read(loader));
	if (!snapshot->phase)
		inspection_note_gap(inspection, "phase", "%s",
				    why ? why : "the main thread's descriptor was not found");

	if (loader_program_is_go(loader))
		inspection_note_gap(inspection, "goroutines",
				    "this is a Go program; only its kernel threads are listed");
}
