#include "agent/isolation/isolated_phdrs.h"

#include "agent/agent.h"
#include "libattach/core/bridge.h"
#include "proto/macros.h"

typedef int phdr_callback(struct dl_phdr_info *info, size_t size, void *context);

// These outlive a fork and a detach, as the tools' code does.
static int (*iterate)(phdr_callback *callback, void *context);
static struct glibc_layout layout;
static const struct link_map *_Atomic namespaces[GLIBC_NAMESPACES];

struct iteration {
	phdr_callback *callback;
	void *context;
	int result;
};

// It runs as glibc's callback for the program, for the sake of the lock and the counts of changes.
static int visit_ours(struct dl_phdr_info *program, size_t size, void *context)
{
	struct iteration *iteration = context;
	for (size_t id = 0; id < GLIBC_NAMESPACES; id++) {
		for (const struct link_map *each = namespaces[id]; each && !iteration->result;
		     each = each->l_next) {
			struct link_entry entry;
			if (is_bridge(&own_memory, (uint64_t)each) ||
			    !link_entry_read(&own_memory, &layout, (uint64_t)each, &entry))
				continue;
			struct dl_phdr_info info = {
				entry.bias,	  each->l_name,	      (const void *)entry.phdr,
				entry.phdr_count, program->dlpi_adds, program->dlpi_subs,
			};
			iteration->result = iteration->callback(
				&info, offsetof(struct dl_phdr_info, dlpi_tls_modid),
				iteration->context);
		}
	}
	return 1;
}

static int iterate_all(phdr_callback *callback, void *context)
{
	struct iteration iteration = { callback, context, iterate(callback, context) };
	if (!iteration.result)
		iterate(visit_ours, &iteration);
	return iteration.result;
}

void *isolated_phdrs_stand_in(void *original)
{
	if (!iterate)
		layout = agent->setup.layout;
	iterate = original;
	return iterate_all;
}

void isolated_phdrs_add(const struct link_map *first)
{
	namespaces[word_at(first, LINK_MAP_NAMESPACE)] = first;
}
