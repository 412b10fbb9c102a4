#include "agent/isolation/isolation.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

#include "agent/agent.h"
#include "agent/isolation/bridge_file.h"
#include "agent/isolation/isolated_phdrs.h"
#include "libattach/core/relocations.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

#define MAX_SONAME_SIZE 64

// Where the program has put something in place of these, glibc uses that, and so must a tool: it
// frees what glibc has allocated. A collector or sanitizer must know of each thread.
static const char *const replaceable[] = {
	"malloc",   "calloc",	      "realloc",       "reallocarray",	     "free",
	"cfree",    "valloc",	      "pvalloc",       "malloc_usable_size", "pthread_create",
	"memalign", "posix_memalign", "aligned_alloc",
};

static struct link_map **first_of(int64_t namespace_id)
{
	const struct glibc_layout *layout = &agent->setup.layout;
	return (void *)(layout->rtld_global + namespace_id * layout->namespace_stride);
}

static struct elf_dynamic dynamic_of(const struct link_map *library)
{
	struct elf_dynamic dynamic;
	elf_dynamic_read(&own_memory, library->l_addr, (uint64_t)library->l_ld, &dynamic);
	return dynamic;
}

static struct link_map *find_library(int64_t namespace_id, const char *soname)
{
	for (struct link_map *each = *first_of(namespace_id); each; each = each->l_next) {
		const char *own = (const char *)dynamic_of(each).soname;
		if (own && strcmp(own, soname) == 0)
			return each;
	}
	return NULL;
}

static bool is_replaceable(const char *name)
{
	FOR_EACH (each, replaceable, ARRAY_SIZE(replaceable))
		if (strcmp(name, *each) == 0)
			return true;
	return false;
}

static bool take_definition(const struct link_map *library, const char *name, const char *version,
			    Elf64_Sym *entry)
{
	struct elf_dynamic dynamic = dynamic_of(library);
	struct elf_symbol found;
	if (!relocations_find_definition(&own_memory, &dynamic, name, version, true, &found) ||
	    (ELF64_ST_TYPE(found.entry.st_info) == STT_OBJECT) !=
		    (ELF64_ST_TYPE(entry->st_info) == STT_OBJECT))
		return false;
	entry->st_value = library->l_addr + found.entry.st_value;
	entry->st_info = found.entry.st_info;
	return true;
}

static void route(void *libc, const char *name, const char *version, Elf64_Sym *entry)
{
	const struct link_map *program = *first_of(LM_ID_BASE);
	if (ELF64_ST_TYPE(entry->st_info) == STT_OBJECT) {
		// The program takes its own copy of such variables as stdout and environ.
		take_definition(program, name, version, entry);
	} else if (is_replaceable(name)) {
		for (const struct link_map *each = program;
		     !take_definition(each, name, version, entry) && each != libc;)
			each = each->l_next;
	} else if (strcmp(name, "dl_iterate_phdr") == 0) {
		entry->st_value = (uint64_t)isolated_phdrs_stand_in((void *)entry->st_value);
	}
}

static bool write_memfd(const struct bridge_file *file, const char *name)
{
	struct courier *courier = &agent->courier;
	if (!courier_make_memfd(courier, name, false))
		return false;
	long result = SYS(ftruncate, courier->memfd, file->size);
	if (result == 0)
		result = SYS(mmap, NULL, file->size, PROT_READ | PROT_WRITE, MAP_SHARED,
			     courier->memfd, 0);
	if (result < 0) {
		courier_fail(courier, -result, "it cannot write to a memfd", NULL);
		return false;
	}
	bridge_file_write(file, (char *)result);
	SYS(munmap, result, file->size);
	return true;
}

// The other parts of glibc reach errno as libc's TLS, and a copy of one may be loaded beside the
// bridges. With no block size, the loader allocates nothing for the bridge itself.
static void share_tls(const struct link_map *source, struct link_map *bridge)
{
	size_t at = agent->setup.layout.link_map_tls_image + LINK_MAP_TLS_IMAGE_TO_OFFSET;
	memcpy((char *)bridge + at, (const char *)source + at,
	       LINK_MAP_TLS_IMAGE_TO_MODULE + sizeof(uint64_t) - LINK_MAP_TLS_IMAGE_TO_OFFSET);
}

// `*namespace_id` may be LM_ID_NEWLM, and is then set. Returns NULL if it has failed the request.
static struct link_map *ensure_bridge(int64_t *namespace_id, const char *soname)
{
	struct courier *courier = &agent->courier;
	struct link_map *bridge = *namespace_id > 0 ? find_library(*namespace_id, soname) : NULL;
	if (bridge)
		return bridge;
	// From glibc 2.34 libc has all that libpthread and libdl had, and those may not be loaded.
	struct link_map *libc = find_library(LM_ID_BASE, bridge_basics[0]);
	struct link_map *source = find_library(LM_ID_BASE, soname);
	source = source ? source : libc;
	struct link_entry entry;
	struct bridge_file file;
	if (!link_entry_read(&own_memory, &agent->setup.layout, (uint64_t)source, &entry) ||
	    !bridge_file_init(&file, &entry, soname)) {
		courier_fail(courier, ENOSYS, "we cannot read the symbols of its glibc", soname);
		return NULL;
	}
	char name[sizeof(BRIDGE_NAME_PREFIX) + MAX_SONAME_SIZE] = BRIDGE_NAME_PREFIX;
	memcpy(name + strlen(name), soname, strlen(soname) + 1);
	if (write_memfd(&file, name + strlen(MEMFD_NAME_PREFIX)))
		bridge = courier_load(courier, *namespace_id, name, LOAD_MEMFD | LOAD_RESIDENT);
	if (!bridge)
		return NULL;
	bridge_file_connect(&file, bridge, route, libc);
	share_tls(source, bridge);
	*namespace_id = (int64_t)word_at(bridge, LINK_MAP_NAMESPACE);
	return bridge;
}

// A namespace's first library lends it its search list as the global scope. glibc leaves the
// namespace's own pointer to that NULL, and a dlopen with RTLD_GLOBAL in there then crashes (bug
// 18684). The default namespace shows where in a link map the list is.
static void set_global_scope(int64_t namespace_id, struct link_map *const *basics)
{
	struct glibc_scope **pointer =
		(void *)((char *)first_of(namespace_id) + NAMESPACE_GLOBAL_SCOPE);
	uint64_t offset = word_at(first_of(LM_ID_BASE), NAMESPACE_GLOBAL_SCOPE) -
			  (uint64_t)*first_of(LM_ID_BASE);
	struct glibc_scope *scope = (struct glibc_scope *)((char *)basics[0] + offset);
	if (offset >= LINK_MAP_MAX_SIZE || scope->count != 1 || scope->list[0] != basics[0])
		return;
	memcpy(bridge_scope(basics[0]), basics, BRIDGE_BASIC_COUNT * sizeof(void *));
	*scope = (struct glibc_scope){ bridge_scope(basics[0]), BRIDGE_BASIC_COUNT };
	*pointer = scope;
}

static void *find_function(int64_t namespace_id, const char *soname, const char *name)
{
	const struct link_map *library = find_library(namespace_id, soname);
	if (!library)
		return NULL;
	struct elf_dynamic dynamic = dynamic_of(library);
	return (void *)elf_symbol_find(&own_memory, &dynamic, name, NULL);
}

static bool find_dlmopen(void)
{
	FOR_EACH (soname, bridge_basics, BRIDGE_BASIC_COUNT)
		if (!agent->courier.dlmopen)
			agent->courier.dlmopen = find_function(LM_ID_BASE, *soname, "dlmopen");
	return agent->courier.dlmopen;
}

static bool has_free_namespace(void)
{
	for (int64_t id = 1; id < GLIBC_NAMESPACES; id++)
		if (!*first_of(id))
			return true;
	return false;
}

static bool ensure_bridges(int64_t *namespace_id)
{
	struct link_map *basics[BRIDGE_BASIC_COUNT];
	for (size_t i = 0; i < BRIDGE_BASIC_COUNT; i++) {
		basics[i] = ensure_bridge(namespace_id, bridge_basics[i]);
		if (!basics[i])
			return false;
	}
	set_global_scope(*namespace_id, basics);
	isolated_phdrs_add(basics[0]);
	for (const struct link_map *each = *first_of(LM_ID_BASE); each; each = each->l_next) {
		const char *soname = (const char *)dynamic_of(each).soname;
		if (!soname || strlen(soname) >= MAX_SONAME_SIZE || !is_part_of_glibc(soname) ||
		    find_library(*namespace_id, soname))
			continue;
		// The reference keeps the program from unloading what the bridge leads to.
		if (agent->courier.guard.libc->dlopen(soname, RTLD_LAZY | RTLD_NOLOAD) &&
		    !ensure_bridge(namespace_id, soname))
			return false;
	}
	return true;
}

void isolation_prepare(void)
{
	struct courier *courier = &agent->courier;
	if (!agent->armed)
		memcpy(&agent->setup, courier->request.text, sizeof(agent->setup));
	if (!courier_enter_loader(courier))
		return;
	const struct glibc_layout *layout = &agent->setup.layout;
	int64_t id = courier->request.args[0] ? (int64_t)courier->request.args[0] : LM_ID_NEWLM;
	if (!layout->namespace_stride || !layout->link_map_tls_image || !find_dlmopen())
		courier_fail(courier, ENOSYS,
			     "its loader's namespaces were not found; leave out --isolate", NULL);
	else if (id == LM_ID_NEWLM && !has_free_namespace())
		courier_fail(courier, ENOEXEC,
			     "it has no free loader namespace, of the 16 that glibc allows; leave "
			     "out --isolate",
			     NULL);
	else if (ensure_bridges(&id))
		courier->mailbox->reply.values[0] = (uint64_t)id;
	loader_guard_leave(&courier->guard);
}

static _Unwind_Reason_Code stop_at_once(struct _Unwind_Context *frame, void *unused)
{
	return _URC_END_OF_STACK;
}

// glibc ends a thread with the program's libgcc_s, which hands the tool's frames to the tool's
// copy. That aborts unless it has itself unwound before, since only then does it fill in its
// tables.
void isolation_after_load(void)
{
	struct courier *courier = &agent->courier;
	int64_t id = (int64_t)courier->request.args[0];
	if (!id || courier->mailbox->reply.error || !courier_enter_loader(courier))
		return;
	__typeof__(&_Unwind_Backtrace) backtrace =
		find_function(id, "libgcc_s.so.1", "_Unwind_Backtrace");
	if (backtrace)
		backtrace(stop_at_once, NULL);
	loader_guard_leave(&courier->guard);
}
