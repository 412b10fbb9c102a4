#include "libattach/inject/entry_points.h"

#include <string.h>

#include "cpu.h"
#include "proto/macros.h"

#define SCAN_SIZE 4096
#define SCAN_OVERLAP 16 // More than a gadget.

struct wanted {
	const char *name;
	size_t offset; // In struct libc_calls.
};

// clang-format off
#define WANTED(name, member) { name, offsetof(struct libc_calls, member) }
#define SAME(member) WANTED(#member, member)
// clang-format on

static const struct wanted in_libc[] = { WANTED("__errno_location", errno_location),
					 WANTED("__register_atfork", register_atfork) };
static const struct wanted in_old_libc[] = { WANTED("__libc_dlopen_mode", libc_dlopen_mode),
					     WANTED("__libc_dlsym", libc_dlsym) };
static const struct wanted for_loading[] = { SAME(dlopen), SAME(dlclose), SAME(dlerror) };
static const struct wanted for_threads[] = { SAME(pthread_create), SAME(pthread_detach),
					     SAME(pthread_setcancelstate),
					     SAME(pthread_mutex_trylock),
					     SAME(pthread_mutex_unlock) };

static struct latt_error *lacks(const struct loader *loader, const char *what)
{
	return error_create(LATT_ERROR_UNSUPPORTED,
			    "cannot find %s in the glibc of process %d, and loading needs it; "
			    "inspect still works",
			    what, loader->process->pid);
}

static struct latt_error *find_all(const struct loader *loader, const struct elf_dynamic *library,
				   const struct wanted *list, size_t count,
				   struct libc_calls *calls)
{
	FOR_EACH (wanted, list, count) {
		uint64_t address = elf_symbol_find(loader->symbols, library, wanted->name, NULL);
		if (!address)
			return lacks(loader, wanted->name);
		memcpy((char *)calls + wanted->offset, &address, sizeof(address));
	}
	return NULL;
}

#define FIND_ALL(library, list) find_all(loader, library, list, ARRAY_SIZE(list), calls)

// Before glibc 2.34 the helper loads libdl, and libpthread if need be, and finds the rest itself.
static struct latt_error *find_calls(const struct loader *loader, struct libc_calls *calls)
{
	*calls = (struct libc_calls){ .load_lock = (pthread_mutex_t *)loader->layout.load_lock };
	if (!calls->load_lock)
		return lacks(loader, "the loader's lock");
	TRY(FIND_ALL(&loader->libc, in_libc));
	if (loader_libc_symbol(loader, "pthread_create", NULL)) {
		TRY(FIND_ALL(&loader->libc, for_loading));
		TRY(FIND_ALL(&loader->libc, for_threads));
	} else {
		TRY(FIND_ALL(&loader->libc, in_old_libc));
		const struct library *libpthread = loader_library_named(loader, "libpthread.so.0");
		struct elf_dynamic dynamic;
		if (libpthread && libpthread->entry.init_called &&
		    loader_read_dynamic(loader, libpthread, &dynamic))
			TRY(FIND_ALL(&dynamic, for_threads));
	}
	// A sanitizer or a collector that interposes this must know of each thread that calls it.
	const struct library *library;
	uint64_t create = loader_resolve(loader, "pthread_create", &library);
	if (create && calls->pthread_create)
		memcpy(&calls->pthread_create, &create, sizeof(create));
	return NULL;
}

static bool is_complete(const struct gadgets *gadgets)
{
	return gadgets->system_call && gadgets->sigreturn;
}

static void scan(const struct reader *reader, uint64_t start, uint64_t end, struct gadgets *gadgets)
{
	char code[SCAN_SIZE];
	for (uint64_t at = start; at < end && !is_complete(gadgets);
	     at += SCAN_SIZE - SCAN_OVERLAP) {
		size_t size = LESSER(sizeof(code), end - at);
		if (read_bytes(reader, at, code, size))
			arch_find_gadgets(code, size, at, gadgets);
	}
}

// Reading all of libc's code would make it resident in the target, so we look where they usually
// are first: in any plain system call, and in the restorer that sigaction hands to the kernel.
static struct latt_error *find_gadgets(struct loader *loader, struct gadgets *gadgets)
{
	static const char *const neighbours[] = { "getppid", "sigaction" };
	const struct reader *reader = &loader->process->reader;
	*gadgets = (struct gadgets){ 0 };
	const struct library *libc = loader_library_at(loader, loader->libc.symbols);
	struct elf_segments segments;
	if (!libc || !link_entry_segments(reader, &libc->entry, &segments))
		return lacks(loader, "its code");
	const Elf64_Phdr *code = NULL;
	FOR_EACH (name, neighbours, ARRAY_SIZE(neighbours)) {
		uint64_t near = loader_libc_symbol(loader, *name, NULL);
		const Elf64_Phdr *segment = elf_segment_holding(&segments, near);
		if (!segment)
			continue;
		code = segment;
		uint64_t start = segments.bias + code->p_vaddr;
		scan(reader, GREATER(start, near - SCAN_SIZE / 2),
		     LESSER(start + code->p_filesz, near + SCAN_SIZE / 4), gadgets);
	}
	if (code)
		scan(reader, segments.bias + code->p_vaddr,
		     segments.bias + code->p_vaddr + code->p_filesz, gadgets);
	return is_complete(gadgets) ? NULL : lacks(loader, "the return from a signal handler");
}

struct latt_error *entry_points_find(struct loader *loader, struct entry_points *ret)
{
	TRY(find_calls(loader, &ret->libc));
	ret->has_rseq = loader_find_rseq(loader, &ret->rseq_offset);
	return find_gadgets(loader, &ret->gadgets);
}
