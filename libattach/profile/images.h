// The ELF files that profiled processes have mapped. Each is opened once, and each address in it is
// named once, however many processes map it, and also after the last of them has gone.
#pragma once

#include "libattach/process/maps.h"
#include "libattach/symbols/modules.h"
#include "profile/profile.h"

struct image {
	struct reader reader; // By the file's own addresses. First, so that it can find the rest.
	struct elf_segments segments;
	struct library library; // As if at bias 0. It ends where its code does.
	struct loader loader;
	struct modules modules;

	struct intern addresses;
	size_t name_count;
	struct named {
		size_t count;
		const uint32_t *frames;
	} * names; // For each of those.
};

struct images {
	struct profile *profile;      // Frames are added to it.
	struct latt_process *process; // Files are sought in its root,
	int root;		      // which this keeps in reach.
	struct intern keys;
	size_t count;
	struct image **each; // For each key. NULL if the file is no ELF.
	struct pool pool;
};

void images_init(struct images *images, struct profile *profile, struct latt_process *process);
void images_deinit(struct images *images);

// `process` is the one that has the mapping, or NULL if that has gone. Returns NULL unless the
// mapping holds the code of an ELF file.
struct image *images_find(struct images *images, struct latt_process *process,
			  const struct mapping *mapping, uint64_t *bias_ret);

// Likewise, by what the loader says of it. `build_id` is "" if it has none.
struct image *images_find_build(struct images *images, struct latt_process *process,
				const char *path, const char *build_id, uint64_t bias);

// By the file's own addresses. NULL if they cannot be read.
const struct symbol_table *images_symbols(struct image *image);

// The frames at one of the file's own addresses: inlined ones first. A function that has no symbol
// is named by where it begins, as in "libz.so.1+0x3a40".
struct named images_name(struct images *images, struct image *image, uint64_t address);
