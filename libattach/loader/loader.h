// What a process's loader has loaded, at one moment, and which C library that is.
#pragma once

#include "libattach/core/link_map.h"
#include "libattach/process/process.h"

enum libc_kind {
	LIBC_STATIC, // Or none, as in most Go programs.
	LIBC_GLIBC,
	LIBC_MUSL,
	LIBC_UNKNOWN,
};

struct library {
	struct link_entry entry;
	char *path;	     // NULL if unreadable.
	uint64_t start, end; // 0 until they are needed.
	struct elf_gap gap;
	struct Elf *elf; // Set only by one who has its file open already, and has made the list.
};

struct loader {
	struct latt_process *process;
	struct reader *symbols; // For the symbol tables of libraries that are never unloaded.
	enum libc_kind kind;
	struct glibc_layout layout;
	uint64_t load_count; // Where it counts the libraries that it has ever added.
	char *exe;
	struct elf_segments program; // What the kernel ran: the loader itself, for `ld.so PROGRAM`.
	struct elf_dynamic rtld;     // The loader's.
	struct elf_dynamic libc;     // Zeros until it is mapped.

	size_t count;
	struct library *libraries; // Namespace by namespace, in load order; the program is first.
	enum walk_result result;
	bool settled;	       // The lists were whole, and did not change while we read them.
	uint64_t change_count; // As it was before we read them.
};

// It must be deinitialised even if this fails.
struct latt_error *loader_init(struct loader *loader, struct latt_process *process);
void loader_deinit(struct loader *loader);

// Unless its kind is LIBC_GLIBC: why nothing can be loaded, to follow "the process".
const char *loader_describe_obstacle(const struct loader *loader);

// Reads the libraries again. It invalidates every pointer to one.
struct latt_error *loader_read_libraries(struct loader *loader);

// Whether no library has come or gone since they were read; and, if some have, whether this stays.
bool loader_is_unchanged(const struct loader *loader);
bool loader_still_has(const struct loader *loader, const struct library *library);

// It looks into the library only if its file name begins as the soname does, up to a dot.
bool loader_has_soname(const struct loader *loader, const struct library *library,
		       const char *soname);
// In the default namespace, by file name or soname. NULL if there is none.
const struct library *loader_library_named(const struct loader *loader, const char *name);
const struct library *loader_library_named_in(const struct loader *loader, int64_t namespace_id,
					      const char *name);
const struct library *loader_library_at(struct loader *loader, uint64_t address);
// These set a library's `start`, `end` and `gap`. The second is for one who has read its segments.
void loader_find_span(const struct loader *loader, struct library *library);
void loader_keep_span(struct library *library, const struct elf_segments *segments);
bool loader_read_dynamic(const struct loader *loader, const struct library *library,
			 struct elf_dynamic *ret);

// The definition that the program's own calls bind to, among those up to libc's; 0 if none.
uint64_t loader_resolve(const struct loader *loader, const char *name,
			const struct library **library_ret);
uint64_t loader_libc_symbol(const struct loader *loader, const char *name, uint64_t *size_ret);
bool loader_is_libc(const struct library *library);
bool loader_program_is_go(const struct loader *loader);

// Whether glibc registers restartable sequences for its threads, and how far from the thread
// pointer.
bool loader_find_rseq(const struct loader *loader, uint64_t *offset_ret);
