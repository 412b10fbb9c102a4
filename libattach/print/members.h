// A structure's members, with those of its base classes and of its unnamed parts among them.
#pragma once

#include "libattach/print/types.h"

struct member {
	const char *name; // "Base::name" if a derived class hides it.
	const struct type *type;
	uint64_t offset;
	unsigned bit_offset, bit_size; // Both 0 unless it is a bit field.
	// In a virtual base class, `offset` counts from that: the vtable of the object at
	// `vtable_offset` has the distance to it, this far before its start.
	uint64_t vtable_offset, vtable_slot;
	const char *fault; // Why it cannot be read; or NULL.

	// A variant of a Rust enum is there only if the tag says so. With no `tag_value`, it is
	// there if no other is.
	const struct member *tag;
	bool has_tag_value;
	uint64_t tag_value;
};

struct members {
	size_t count;
	struct member *each;
};

// `bare` is a complete structure.
const struct members *members_of(struct printing *printing, const struct type *bare);
