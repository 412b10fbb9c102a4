// Merging the loader's lists into the registry, by identity. The first merge is the snapshot and
// later ones yield the live events, so nothing can fall between the two or be in both.
#pragma once

#include "libattach/core/link_map.h"
#include "libattach/core/registry.h"

struct merge_source {
	const struct reader *reader;
	const struct glibc_layout *layout;
	const char *exe;
};

// The link map must not change meanwhile. Deaths are reported only after a whole walk.
enum walk_result merge_libraries(struct registry *registry, const struct merge_source *source,
				 int64_t time_ns);

// The steps of a merge, for one whose libraries come from elsewhere than a walk: begin, keep those
// that are still there and their namespaces, remove the rest, and add the new ones.

struct library_facts {
	uint64_t address; // Of its link map.
	int64_t namespace_id;
	uint64_t bias, start, end;
	struct elf_gap gap;
	uint64_t tls_module, tls_size;
	const char *path;
	char build_id[BUILD_ID_TEXT_SIZE]; // "" if it has none.
	bool ours;
};

// Whether it is the agent or a tool, or in a namespace that we made.
bool merge_is_ours(const struct reader *reader, const struct link_entry *entry);
// All but `path` and `ours`.
void merge_read_facts(const struct reader *reader, const struct link_entry *entry,
		      struct library_facts *ret);
// Those that a library in the registry was added with.
void merge_recall_facts(const struct registry *registry, const struct object *library,
			struct library_facts *ret);

void merge_begin(struct registry *registry);
// Returns whether the object is known.
bool merge_keep(struct registry *registry, enum latt_event_kind birth_kind, uint64_t identity);
void merge_remove_unkept(struct registry *registry, enum latt_event_kind birth_kind,
			 int64_t time_ns);
// Of the libraries and namespaces.
void merge_remove_the_rest(struct registry *registry, int64_t time_ns);
// With its namespace, if that is new, and its TLS module.
void merge_add(struct registry *registry, const struct library_facts *facts, int64_t time_ns);

// The role that a thread's start routine suggests, or NULL.
const char *merge_role_at(const struct registry *registry, uint64_t start_routine);

// The library that holds `address`, or NULL.
const struct object *merge_library_at(const struct registry *registry, uint64_t address);
