#include "libattach/launch/gate.h"

#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/threads/phase.h"
#include "libattach/visit/visit.h"

// The loader takes as long as its file system and its auditors do.
#define LOADER_PATIENCE_NS (INT64_MAX / 2)
#define MAX_DYNAMIC_ENTRIES 4096
#define MAX_RTLD_GLOBAL_SIZE 16384

static struct latt_error *allow(struct latt_process *process, uint64_t gate, uint32_t stage)
{
	return process_write(process, gate + offsetof(struct gate, wanted), &stage, sizeof(stage));
}

static struct latt_error *await(const struct latt_process *process, uint64_t gate,
				enum gate_stage stage, const _Atomic bool *cancelled)
{
	struct backoff backoff = backoff_start(LOADER_PATIENCE_NS);
	uint32_t reached;
	do {
		if (!gate || pread(process->memory, &reached, sizeof(reached),
				   (off_t)(gate + offsetof(struct gate, stage))) != sizeof(reached))
			return process_gone_error(process);
	} while (reached < stage && !(cancelled && *cancelled) && backoff_pause(&backoff));
	return reached == stage ? NULL
				: error_create(LATT_ERROR_TIMEOUT,
					       "process %d went on without us; raise --timeout",
					       process->pid);
}

static bool asks_to_be_first(const struct reader *reader, const struct link_entry *library)
{
	Elf64_Dyn entry;
	for (size_t i = 0; i < MAX_DYNAMIC_ENTRIES; i++) {
		if (!READ_VALUE(reader, library->dynamic + i * sizeof(entry), &entry) ||
		    entry.d_tag == DT_NULL)
			break;
		if (entry.d_tag == DT_FLAGS_1)
			return entry.d_un.d_val & DF_1_INITFIRST;
	}
	return false;
}

// dl_initfirst is the first word after the loader's locks that names such a library.
static uint64_t find_init_first(const struct loader *loader)
{
	const struct reader *reader = &loader->process->reader;
	uint64_t size = 0, start = elf_symbol_find(reader, &loader->rtld, "_rtld_global", &size);
	uint64_t end = start + LESSER(size, MAX_RTLD_GLOBAL_SIZE);
	uint64_t words[8]; // It follows them closely.
	if (loader->load_count + sizeof(words) > end ||
	    !READ_VALUE(reader, loader->load_count, &words))
		return 0;
	FOR_EACH (word, words, ARRAY_SIZE(words))
		FOR_EACH (library, loader->libraries, loader->count)
			if (*word == library->entry.address &&
			    asks_to_be_first(reader, &library->entry))
				return loader->load_count + (size_t)(word - words) * sizeof(*word);
	return 0;
}

static struct latt_error *make_plan(struct loader *loader, struct gate_plan *ret)
{
	const struct glibc_layout *layout = &loader->layout;
	const struct library *libc = loader_library_at(loader, loader->libc.symbols);
	const struct library *libpthread = loader_library_named(loader, "libpthread.so.0");
	uint64_t arguments = elf_symbol_find(loader->symbols, &loader->rtld, "_dl_argv", NULL);
	if (!libc || !arguments || !layout->link_map_phdr)
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "it has no glibc that we know; use a build that is linked with "
				    "glibc's shared library");
	bool merged = loader_libc_symbol(loader, "pthread_create", NULL);
	*ret = (struct gate_plan){
		.libpthread = libpthread && !merged ? libpthread->entry.address : 0,
		.program = loader->libraries[0].entry.address,
		.libc = libc->entry.address,
		.arguments = arguments,
		.init_first = find_init_first(loader),
		.global_scope = read_word_or_0(&loader->process->reader,
					       layout->rtld_global + NAMESPACE_GLOBAL_SCOPE),
		.init_called_offset = layout->link_map_phdr + LINK_MAP_PHDR_TO_FLAGS,
		.init_called_mask = 2ULL << layout->link_map_relocated_bit,
	};
	return NULL;
}

struct latt_error *gate_hold(struct latt_process *process, const _Atomic bool *cancelled)
{
	uint64_t gate = phase_find_gate(process);
	TRY(await(process, gate, GATE_ARRIVED, cancelled));
	struct loader loader;
	struct gate_plan plan;
	struct latt_error *error = loader_init(&loader, process);
	if (!error)
		error = make_plan(&loader, &plan);
	loader_deinit(&loader);
	TRY(error);
	TRY(process_write(process, gate + offsetof(struct gate, plan), &plan, sizeof(plan)));
	TRY(allow(process, gate, GATE_HELD));
	return await(process, gate, GATE_HELD, cancelled);
}

struct latt_error *gate_open(struct latt_process *process, uint32_t timeout_ms, bool only_if_ready)
{
	uint64_t gate = phase_find_gate(process);
	if (!gate)
		return NULL;
	struct latt_error *error = visit_await_replay(process, timeout_ms);
	if (error && only_if_ready)
		return error;
	latt_error_destroy(
		allow(process, gate, GATE_OPEN)); // It fails only if the process has gone.
	return error;
}
