// Stacks with their common outer frames merged. A stack may be very deep, so nothing recurses.
#pragma once

#include "cli/merge/frame.h"

// These two nodes have no frame.
enum {
	TREE_MAIN_THREADS,
	TREE_OTHER_THREADS,
	TREE_ROOTS
};

struct tree_node {
	struct merged_frame frame;
	uint32_t parent;       // It comes before its children.
	uint32_t threads;      // Those whose stacks end here,
	struct ranges members; // and whose they are.
};

// Zeros are an empty tree.
struct tree {
	struct records nodes;
	struct intern texts;
};

void tree_deinit(struct tree *tree);

// `frames` are a thread's, from a reply of Stacks.
void tree_add(struct tree *tree, uint32_t member, bool is_main, struct json_object *frames);

// [{"depth", "main", KEY, "threads", "frames"}]. Each branch is followed by those that it forks
// into, the rarest first. Stacks end only in branches that do not fork, so some have no frames.
struct json_object *tree_write(struct tree *tree, const char *key);
bool tree_is_valid(struct json_object *branches, const char *key);
void tree_read(struct tree *tree, struct json_object *branches, const char *key);
