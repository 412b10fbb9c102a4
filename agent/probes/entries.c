#include "agent/probes/entries.h"

#include "agent/agent.h"
#include "agent/base/lasting.h"
#include "agent/probes/library_file.h"
#include "agent/probes/site.h"
#include "agent/wrap/chains.h"
#include "proto/strings.h"

// Enough for what may come before the nops too.
#define ENTRY_SIZE 16

struct scan {
	const struct wrap *wrap;
	const struct library *library;
	struct library_file file;
};

static bool wants(const struct wrap *wrap, const char *name, const char *path)
{
	return wrap->at_entries && pattern_match_library(wrap->libraries, path) &&
	       (!name || pattern_match_symbol(wrap->functions, name, NULL));
}

// Returns why it cannot be hooked, or NULL.
static const char *hook_entry(const struct library *library, unsigned char *nops, const char *name)
{
	struct site *site = site_for(nops, SITE_ENTRY);
	const char *path = lasting_text(library_path(library));
	name = lasting_text(name);
	if (!site || !name || !path)
		return "there is no memory";
	// An alias, such as a C++ constructor has. The function keeps the name that came first.
	if (site->steps_taken && site->name != name)
		return NULL;
	struct chain_key key = { arch_skip_entry_nops(nops, site->original), name, .caller = path,
				 .at_entry = true };
	site->name = name;
	site->path = path;
	if (!site->steps_taken)
		site->target = key.original;
	const char *refusal = site_open(site);
	if (!refusal)
		site->target = chains_head(&key, true);
	return refusal;
}

static bool consider(void *context, const char *name, const Elf64_Sym *symbol)
{
	const struct scan *scan = context;
	uint64_t address = scan->file.segments.bias + symbol->st_value;
	if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
	    !pattern_match_symbol(scan->wrap->functions, name, NULL) ||
	    !elf_segments_hold(&scan->file.segments, address, ENTRY_SIZE, PF_R | PF_X))
		return false;
	// The file's code is as it was built, whatever we or a debugger have done since.
	const unsigned char *built = library_file_loaded_at(&scan->file, address, ENTRY_SIZE);
	const unsigned char *nops = built ? arch_find_entry_nops(built) : NULL;
	const char *refusal = NULL;
	if (nops)
		refusal =
			hook_entry(scan->library, (unsigned char *)address + (nops - built), name);
	else if (pattern_match_symbol(scan->wrap->functions, name, NULL) == PATTERN_NAMES)
		refusal = "it does not begin with five nops";
	if (refusal)
		latt_log(scan->wrap->tool->handle, "the entry of %s in %s is not hooked: %s", name,
			 path_base_name(library_path(scan->library)), refusal);
	return false;
}

static void scan_library(const struct wrap *wrap, const struct library *library)
{
	if (!library_has_file(library) || !wants(wrap, NULL, library_path(library)))
		return;
	struct scan scan = { wrap, library };
	if (!library_file_open(&scan.file, library)) {
		latt_log(wrap->tool->handle, "cannot look for entries in %s: %s",
			 library_path(library), LIBRARY_FILE_IS_GONE);
		return;
	}
	if (library_file_has_section(&scan.file, "__patchable_function_entries"))
		library_file_symbols(&scan.file, consider, &scan);
	library_file_close(&scan.file);
}

void entries_hook(const struct wrap *wrap)
{
	FOR_EACH_LIBRARY (library)
		if (library->prepared)
			scan_library(wrap, library);
}

void entries_offer(const struct library *library)
{
	for (const struct wrap *wrap = agent->wraps.newest; wrap; wrap = wrap->older)
		if (wrap->at_entries)
			scan_library(wrap, library);
}

static void release(struct site *site, void *unused)
{
	if (site->kind != SITE_ENTRY)
		return;
	for (const struct wrap *wrap = agent->wraps.newest; wrap; wrap = wrap->older)
		if (wants(wrap, site->name, site->path))
			return;
	site_close(site);
}

void entries_release(void)
{
	sites_visit_open(release, NULL);
}
