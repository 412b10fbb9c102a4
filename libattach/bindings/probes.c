// latt_probes(): the SDT probe points of a process's libraries.
#include <stdlib.h>
#include <string.h>

#include "libattach/bindings/listing.h"
#include "libattach/core/sdt.h"
#include "libattach/symbols/readable.h"

struct result {
	struct latt_probes visible; // First, so that we can find the rest.
	struct pool pool;
};

struct search {
	struct listing listing;
	const char *path; // Of the library in hand.
	struct latt_probes *found;
};

struct file_reader {
	struct reader reader;
	const char *bytes;
	size_t size;
};

static bool read_file(const struct reader *reader, uint64_t offset, void *buffer, size_t size)
{
	const struct file_reader *file = (const struct file_reader *)reader;
	if (offset > file->size || size > file->size - offset)
		return false;
	memcpy(buffer, file->bytes + offset, size);
	return true;
}

static bool add_probe(void *context, const struct sdt_probe *probe)
{
	struct search *search = context;
	struct listing *listing = &search->listing;
	struct pool *pool = listing->pool;
	uint16_t listeners;
	bool is_counted = probe->semaphore && READ_VALUE(&listing->loader.process->reader,
							 probe->semaphore, &listeners);
	struct latt_probe *view = POOL_APPEND(pool, search->found->probes,
					      search->found->probe_count, struct latt_probe);
	if (!view)
		return false;
	*view = (struct latt_probe){
		.provider = pool_copy_text(pool, probe->provider),
		.name = pool_copy_text(pool, probe->name),
		.library = search->path,
		.address = probe->address,
		.function = readable_name(pool,
					  modules_function_name(&listing->modules, probe->address)),
		.arguments = pool_copy_text(pool, probe->arguments),
		.semaphore = probe->semaphore,
		.listeners = is_counted ? listeners : LATT_UNKNOWN,
	};
	return !pool->failed;
}

static void add_library(void *context, const struct library *library)
{
	struct search *search = context;
	struct listing *listing = &search->listing;
	struct module *module = modules_of(&listing->modules, library);
	if (module && library->start == listing->loader.process->vdso)
		return;
	Elf *elf = module ? module_elf(module) : NULL;
	struct file_reader file = { { read_file } };
	size_t section_count = 0;
	if (elf && elf_getshdrnum(elf, &section_count) == 0)
		file.bytes = elf_rawfile(elf, &file.size);
	if (!file.bytes || !section_count) {
		listing_note_gap(
			listing, library,
			"its file, which alone lists them, is out of reach or has no sections");
		return;
	}
	search->path = pool_copy_text(listing->pool, library->path);
	struct sdt_section section;
	if (!sdt_section_find(&file.reader, &section) || section.offset > file.size ||
	    section.size > file.size - section.offset ||
	    sdt_walk(&section, file.bytes + section.offset, library->entry.bias, add_probe, search))
		listing_note_gap(listing, library, "its notes are damaged, so some may be missing");
}

static struct latt_error *run(struct search *search, struct latt_process *process, const char *name,
			      struct result *result)
{
	struct listing *listing = &search->listing;
	TRY(listing_init(listing, process, &result->pool));
	listing->modules.use_debug_files = true;
	result->visible.probes = POOL_EMPTY_LIST(&result->pool);
	TRY(listing_visit(listing, name, add_library, search));
	return listing_finish(listing, &result->visible.incomplete_count,
			      &result->visible.incomplete);
}

struct latt_error *latt_probes(struct latt_process *process, const char *library,
			       struct latt_probes **ret)
{
	struct result *result = calloc(1, sizeof(*result));
	if (!result)
		return error_no_memory();
	struct search search = { .found = &result->visible };
	struct latt_error *error = run(&search, process, library, result);
	listing_deinit(&search.listing);
	if (error)
		latt_probes_destroy(&result->visible);
	else
		*ret = &result->visible;
	return error;
}

void latt_probes_destroy(struct latt_probes *probes)
{
	if (!probes)
		return;
	pool_deinit(&((struct result *)probes)->pool);
	free(probes);
}
