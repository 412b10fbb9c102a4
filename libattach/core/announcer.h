// Reading the runtimes that announce themselves through <lateattach/announce.h>.
#pragma once

#include <lateattach/announce.h>

#include "libattach/core/runtime.h"

#define MAX_ANNOUNCERS 16 // In one library.
#define MAX_ANNOUNCED_ROLES 100000

struct announcer {
	uint64_t address;
	char name[sizeof(((struct latt_announcer *)0)->name)]; // "" if it is malformed.
};

// Returns how many the library has. It need not be relocated.
size_t announcers_find(const struct runtime_image *image, struct announcer ret[MAX_ANNOUNCERS]);
// Its row, which points at the name, and what must be known before `describe`.
void announcer_row(const struct announcer *announcer, struct runtime_row *row_ret,
		   struct runtime_facts *facts_ret);

// Whether an announcer may have that name. None of the runtimes in our table has.
bool announcer_name_is_valid(const char *name);

// Visits the roles of one that has started. Returns false if their table is damaged.
typedef void announced_role_visitor(void *context, int32_t tid, const char *role);
bool announcer_walk_roles(const struct runtime_image *image, uint64_t address,
			  announced_role_visitor *visit, void *context);
