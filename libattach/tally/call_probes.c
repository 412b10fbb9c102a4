#include "libattach/tally/call_probes.h"

#include <stdio.h>
#include <string.h>

#include "libattach/arch/arch.h"
#include "libattach/base/array.h"
#include "libattach/base/scope.h"
#include "libattach/process/files.h"
#include "libattach/symbols/readable.h"
#include "libattach/tally/chosen.h"
#include "libattach/watch/libbpf.h"
#include "libattach/watch/multi_link.h"
#include "libattach/watch/programs.h"
#include "proto/macros.h"

#define MAX_FUNCTIONS 8192

// Debuggers and our agent change the first bytes of these. A probe that has gone since would be
// written back.
#define PATCHED_BY_OTHERS "_dl_debug_state,__GI__dl_debug_state,*__nptl_*_event"

extern const char calls_programs[], calls_programs_end[];

static int load(struct call_probes *probes)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "lateattach");
	struct bpf_object *object = probes->object = libbpf.bpf_object__open_mem(
		calls_programs, (uintptr_t)calls_programs_end - (uintptr_t)calls_programs,
		&options);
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

// All of `addresses` are in the mapping. Returns false with errno set.
static bool set_probes(struct call_probes *probes, int program, const struct mapping *mapping,
		       const uint64_t *addresses, size_t count, uint64_t first_cookie)
{
	struct latt_process *process = probes->images->process;
	AUTO_CLOSE int file = files_open_mapped(process, mapping->start);
	AUTO_FREE uint64_t *offsets = calloc(2 * count, sizeof(*offsets));
	if (file < 0 || !offsets)
		return false;
	for (size_t i = 0; i < count; i++) {
		offsets[i] = addresses[i] - mapping->start + mapping->offset;
		offsets[count + i] = first_cookie + i;
	}
	char path[48];
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", file);
	AUTO_CLOSE int link =
		multi_link_create(program, process->pid, path, count, offsets, offsets + count);
	// The number could have gone to another process.
	return link >= 0 && !process_has_exited(process) &&
	       descriptors_add(&probes->links, take_fd(&link));
}

// A part that the compiler has split off is jumped to, and has no return address on top.
static bool is_wanted(const struct symbol *symbol, const char *pattern)
{
	return symbol->type == STT_FUNC && !strstr(symbol->name, ".cold") &&
	       !chosen_matches(PATCHED_BY_OTHERS, symbol->name) &&
	       (chosen_matches(pattern, symbol->name) ||
		(*symbol->name == '_' && chosen_matches(pattern, READABLE(symbol->name))));
}

static struct latt_error *probe_mapping(struct call_probes *probes, const struct mapping *mapping,
					const char *pattern)
{
	uint64_t bias = 0;
	struct image *image = images_find(probes->images, probes->images->process, mapping, &bias);
	const struct symbol_table *table = image ? images_symbols(image) : NULL;
	size_t first = probes->function_count;
	FOR_EACH (symbol, table ? table->symbols : NULL, table ? table->count : 0) {
		uint64_t address = bias + symbol->address;
		size_t count = probes->function_count;
		if (!holds(mapping, address) ||
		    (count && probes->functions[count - 1] == address) ||
		    !is_wanted(symbol, pattern))
			continue;
		if (count == MAX_FUNCTIONS)
			return error_create(LATT_ERROR_INVALID,
					    "more than %d functions match; narrow the pattern",
					    MAX_FUNCTIONS);
		uint64_t *slot = ARRAY_APPEND(probes->functions, probes->function_count);
		if (!slot)
			return error_no_memory();
		*slot = address;
	}
	if (first == probes->function_count ||
	    set_probes(probes, probes->on_entry, mapping, probes->functions + first,
		       probes->function_count - first, first))
		return NULL;
	return error_from_errno(errno, "cannot set uprobes in %s", mapping->name);
}

struct latt_error *call_probes_init(struct call_probes *probes, const char *pattern)
{
	struct latt_process *process = probes->images->process;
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
	struct maps *maps = maps_read(process->live_directory);
	if (!maps)
		return process_gone_error(process);
	struct latt_error *failure = NULL;
	FOR_EACH (mapping, maps->mappings, maps->count)
		if (!failure && mapping->executable && mapping->inode)
			failure = probe_mapping(probes, mapping, pattern);
	maps_destroy(maps);
	return failure || probes->function_count
		       ? failure
		       : error_create(LATT_ERROR_NOT_FOUND,
				      "no function of process %d matches '%s'; look for its name "
				      "with nm",
				      process->pid, pattern);
}

static int compare_addresses(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

void call_probes_await_returns(struct call_probes *probes, uint64_t *addresses, size_t count)
{
	struct latt_process *process = probes->images->process;
	struct maps *maps = count ? maps_read(process->live_directory) : NULL;
	AUTO_FREE uint64_t *fresh = maps ? calloc(count, sizeof(*fresh)) : NULL;
	if (fresh)
		qsort(addresses, count, sizeof(*addresses), compare_addresses);
	FOR_EACH (mapping, fresh ? maps->mappings : NULL, fresh ? maps->count : 0) {
		size_t fresh_count = 0;
		uint64_t bias = 0, unused;
		struct image *image = NULL;
		FOR_EACH (address, addresses, mapping->executable && mapping->inode ? count : 0) {
			if (!holds(mapping, *address) ||
			    (fresh_count && fresh[fresh_count - 1] == *address) ||
			    libbpf.bpf_map_lookup_elem(probes->armed, address, &unused) == 0)
				continue;
			// In the file, as the call may have a probe on it by now.
			image = image ?: images_find(probes->images, process, mapping, &bias);
			if (image && arch_follows_call(&image->reader, *address - bias))
				fresh[fresh_count++] = *address;
		}
		if (!fresh_count ||
		    !set_probes(probes, probes->on_return, mapping, fresh, fresh_count, 0))
			continue;
		FOR_EACH (address, fresh, fresh_count)
			libbpf.bpf_map_update_elem(probes->armed, address, address, BPF_ANY);
	}
	maps_destroy(maps);
}

void call_probes_remove(struct call_probes *probes)
{
	descriptors_close(&probes->links);
}

void call_probes_deinit(struct call_probes *probes)
{
	call_probes_remove(probes);
	if (probes->object)
		libbpf.bpf_object__close(probes->object);
	free(probes->functions);
}
