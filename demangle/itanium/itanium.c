#include "demangle/itanium/tree.h"
#include "demangle/schemes.h"

enum {
	STACK_NODES = 384
};

// Moves the nodes to the end of the caller's buffer. A symbol makes fewer nodes than it has bytes,
// unless it is contrived.
static bool borrow_room(struct tree *tree, size_t symbol_size, struct name_text *name)
{
	size_t count = name->capacity / 2 / sizeof(struct node);
	if (count > 2 * symbol_size)
		count = 2 * symbol_size;
	if (count > UINT16_MAX)
		count = UINT16_MAX;
	if (count <= tree->capacity)
		return false;
	char *start = name->start + name->capacity - count * sizeof(struct node);
	start -= (uintptr_t)start % _Alignof(struct node);
	tree->nodes = (struct node *)start;
	tree->capacity = count;
	return true;
}

bool demangle_itanium(struct cursor symbol, unsigned flags, struct name_text *name)
{
	struct node nodes[STACK_NODES];
	struct tree tree = { .nodes = nodes,
			     .capacity = STACK_NODES,
			     .stack_limit = stack_limit_from_here() };
	enum parse_result result = itanium_parse(&tree, symbol);
	if (result == PARSE_NEEDS_ROOM && borrow_room(&tree, cursor_left(&symbol), name)) {
		name->capacity = (char *)tree.nodes - name->start - 1;
		result = itanium_parse(&tree, symbol);
	}
	return result == PARSE_DONE &&
	       itanium_print(&tree, !(flags & LATT_DEMANGLE_NO_PARAMETERS), name);
}
