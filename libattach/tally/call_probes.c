#include "libattach/tally/call_probes.h"

#include <stdio.h>
#include <string.h>

#include "arch/engine.h"
#include "libattach/base/array.h"
#include "libattach/base/scope.h"
#include "libattach/probes/libbpf.h"
#include "libattach/probes/multi_link.h"
#include "libattach/probes/programs.h"
#include "libattach/process/files.h"
#include "libattach/process/tasks.h"
#include "libattach/symbols/readable.h"
#include "libattach/tally/chosen.h"
#include "proto/macros.h"

#define MAX_FUNCTIONS 8192

// Debuggers and our agent change the first bytes of these. A probe that has gone since would be
// written back.
#define PATCHED_BY_OTHERS "_dl_debug_state,__GI__dl_debug_state,*__nptl_*_event"

extern const char calls_programs[], calls_programs_end[];

static int load(struct call_probes *probes)
{
	struct bpf_object *object = probes->object =
		libbpf_open(calls_programs, calls_programs_end);
	if (!object)
		return errno;
	struct bpf_program *programs[] = {
		libbpf.bpf_object__find_program_by_name(object, "latt_enter"),
		libbpf.bpf_object__find_program_by_name(object, "latt_returned")
	};
	FOR_EACH (program, programs, ARRAY_SIZE(programs))
		libbpf.bpf_program__set_expected_attach_type(
			*program, (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
	int error = -libbpf.bpf_object__load(object);
	probes->on_entry = libbpf.bpf_program__fd(programs[0]);
	probes->on_return = libbpf.bpf_program__fd(programs[1]);
	probes->sites = libbpf.bpf_object__find_map_fd_by_name(object, "sites");
	probes->armed = libbpf.bpf_object__find_map_fd_by_name(object, "armed");
	probes->dropped = libbpf.bpf_object__find_map_fd_by_name(object, "dropped");
	return error;
}

static bool holds(const struct mapping *mapping, uint64_t address)
{
	return address >= mapping->start && address < mapping->end;
}

static struct maps *read_maps(struct latt_process *process)
{
	struct maps *maps = maps_read(process->live_directory);
	if ((maps && maps->count) || !process_follow_live_thread(process))
		return maps;
	maps_destroy(maps);
	return maps_read(process->live_directory);
}

static bool is_still_mapped(struct latt_process *process, const struct mapping *mapping)
{
	struct mapping now;
	maps_forget(process);
	return maps_query(process, mapping->start, &now) && now.inode == mapping->inode;
}

// All of `addresses` are in the mapping. `cookies` may be NULL. Returns false with errno set.
static bool set_probes(struct probe_set *set, int program, const struct mapping *mapping,
		       const uint64_t *addresses, const uint64_t *cookies, size_t count)
{
	maps_forget(set->process);
	AUTO_CLOSE int file = files_open_mapped(set->process, mapping->start);
	AUTO_FREE uint64_t *offsets = calloc(count, sizeof(*offsets));
	if (file < 0 || !offsets)
		return false;
	// Another file may have been mapped there since we looked.
	if (!is_still_mapped(set->process, mapping)) {
		errno = ESTALE;
		return false;
	}
	for (size_t i = 0; i < count; i++)
		offsets[i] = addresses[i] - mapping->start + mapping->offset;
	AUTO_CLOSE int link =
		multi_link_create(program, set->process->pid, file, count, offsets, cookies);
	// The number could have gone to another process.
	return link >= 0 && !process_has_exited(set->process) &&
	       descriptors_add(&set->links, take_fd(&link));
}

// A part that the compiler has split off is jumped to, and has no return address on top.
static bool is_wanted(const struct symbol *symbol, const char *pattern)
{
	return symbol->type == STT_FUNC && !strstr(symbol->name, ".cold") &&
	       !chosen_matches(PATCHED_BY_OTHERS, symbol->name) &&
	       (chosen_matches(pattern, symbol->name) ||
		(*symbol->name == '_' && chosen_matches(pattern, READABLE(symbol->name))));
}

static struct latt_error *probe_symbols(struct call_probes *probes, struct probe_set *set,
					const struct mapping *mapping, struct image *image,
					uint64_t bias)
{
	const struct symbol_table *table = images_symbols(image);
	size_t room = MAX_FUNCTIONS - set->functions.count, count = 0;
	AUTO_FREE uint64_t *addresses = calloc((size_t)2 * MAX_FUNCTIONS, sizeof(*addresses));
	if (!addresses)
		return error_no_memory();
	uint64_t *cookies = addresses + MAX_FUNCTIONS;
	FOR_EACH (symbol, table ? table->symbols : NULL, table ? table->count : 0) {
		uint64_t address = bias + symbol->address;
		if (!holds(mapping, address) || (count && addresses[count - 1] == address) ||
		    !is_wanted(symbol, probes->pattern))
			continue;
		struct probed_function function = { image, symbol->address };
		uint32_t id = intern_add(&probes->functions, &function, sizeof(function));
		uint64_t cookie = (uint64_t)set->number << 32 | id;
		if (id == INTERN_NONE)
			return error_no_memory();
		if (intern_find(&set->functions, &cookie, sizeof(cookie)) != INTERN_NONE)
			continue;
		if (count == room)
			return error_create(LATT_ERROR_INVALID,
					    "more than %d functions match; narrow the pattern",
					    MAX_FUNCTIONS);
		addresses[count] = address;
		cookies[count++] = cookie;
	}
	// The kernel finds the process's memory through that thread, and would set no probe.
	if (count && !task_has_memory(set->process, set->process->pid))
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "the main thread of process %d has exited, so it can get no "
				    "uprobes; use --via wrappers",
				    set->process->pid);
	if (count && !set_probes(set, probes->on_entry, mapping, addresses, cookies, count))
		return error_from_errno(errno, "cannot set uprobes in %s", mapping->name);
	FOR_EACH (cookie, cookies, count)
		intern_add(&set->functions, cookie, sizeof(*cookie));
	return NULL;
}

static struct latt_error *probe_mapping(struct call_probes *probes, struct probe_set *set,
					const struct mapping *mapping)
{
	uint64_t bias = 0;
	struct image *image = images_find(probes->images, set->process, mapping, &bias);
	const uint64_t part[] = { (uintptr_t)image, mapping->offset,
				  mapping->end - mapping->start };
	if (!image || intern_find(&set->examined, part, sizeof(part)) != INTERN_NONE)
		return NULL;
	struct latt_error *error = probe_symbols(probes, set, mapping, image, bias);
	// If it has merely been unloaded, it may come again.
	if (error && !is_still_mapped(set->process, mapping)) {
		latt_error_destroy(error);
		return NULL;
	}
	intern_add(&set->examined, part, sizeof(part));
	return error;
}

struct latt_error *call_probes_extend(struct call_probes *probes, struct probe_set *set)
{
	struct maps *maps = read_maps(set->process);
	struct latt_error *error = NULL;
	FOR_EACH (mapping, maps ? maps->mappings : NULL, maps ? maps->count : 0)
		if (!error && mapping->executable && mapping->inode)
			error = probe_mapping(probes, set, mapping);
	maps_destroy(maps);
	return error;
}

struct latt_error *call_probes_init(struct call_probes *probes, const char *pattern)
{
	if (!(probes->pattern = strdup(pattern)))
		return error_no_memory();
	if (!programs_are_permitted())
		return error_create(LATT_ERROR_PERMISSION,
				    "uprobes need CAP_BPF and CAP_PERFMON; use sudo");
	TRY(libbpf_load());
	libbpf_hush();
	int error = multi_link_is_usable() ? load(probes) : EOPNOTSUPP;
	libbpf_unhush();
	if (error)
		return error_create(
			LATT_ERROR_UNSUPPORTED,
			"uprobes on calls do not work here (%s); use Linux 6.10 or later, "
			"outside any sandbox",
			strerror(error));
	return NULL;
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void call_probes_await_returns(struct call_probes *probes, struct probe_set *set,
			       uint64_t *addresses, size_t count)
{
	struct latt_process *process = set->process;
	struct maps *maps = count ? read_maps(process) : NULL;
	AUTO_FREE uint64_t *fresh = maps ? calloc(count, sizeof(*fresh)) : NULL;
	if (fresh)
		qsort(addresses, count, sizeof(*addresses), compare_addresses);
	FOR_EACH (mapping, fresh ? maps->mappings : NULL, fresh ? maps->count : 0) {
		size_t fresh_count = 0;
		uint64_t bias = 0, unused;
		struct image *image = NULL;
		FOR_EACH (address, addresses, mapping->executable && mapping->inode ? count : 0) {
			struct call_site place = { set->number, 0, *address };
			if (!holds(mapping, *address) ||
			    (fresh_count && fresh[fresh_count - 1] == *address) ||
			    libbpf.bpf_map_lookup_elem(probes->armed, &place, &unused) == 0)
				continue;
			// In the file, as the call may have a probe on it by now.
			image = image ?: images_find(probes->images, process, mapping, &bias);
			if (image && arch_follows_call(&image->reader, *address - bias))
				fresh[fresh_count++] = *address;
		}
		if (!fresh_count ||
		    !set_probes(set, probes->on_return, mapping, fresh, NULL, fresh_count))
			continue;
		FOR_EACH (address, fresh, fresh_count)
			libbpf.bpf_map_update_elem(probes->armed,
						   &(struct call_site){ set->number, 0, *address },
						   address, BPF_ANY);
	}
	maps_destroy(maps);
}

void call_probes_remove(struct call_probes *probes, struct probe_set *set)
{
	closer_take(&probes->closer, &set->links);
	intern_deinit(&set->examined);
	intern_deinit(&set->functions);
}

void call_probes_forget(struct call_probes *probes, struct call_site site)
{
	libbpf.bpf_map_delete_elem(probes->sites, &site);
	site.function = 0;
	libbpf.bpf_map_delete_elem(probes->armed, &site);
}

void call_probes_deinit(struct call_probes *probes)
{
	closer_deinit(&probes->closer);
	if (probes->object)
		libbpf.bpf_object__close(probes->object);
	intern_deinit(&probes->functions);
	free(probes->pattern);
}
