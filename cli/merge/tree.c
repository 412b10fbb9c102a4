#include "cli/merge/tree.h"

#include <string.h>

#include "cli/message.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

void tree_deinit(struct tree *tree)
{
	struct tree_node *nodes = tree->nodes.each;
	FOR_EACH (node, nodes, tree->nodes.count)
		ranges_deinit(&node->members);
	records_deinit(&tree->nodes);
	intern_deinit(&tree->texts);
}

static struct tree_node *node_at(const struct tree *tree, uint32_t index)
{
	return (struct tree_node *)tree->nodes.each + index;
}

// Replaces the text with the tree's copy, and returns a number for it.
static uint32_t keep(struct tree *tree, const char **text)
{
	if (!*text)
		return INTERN_NONE;
	uint32_t id = intern_add(&tree->texts, *text, strlen(*text));
	if (id == INTERN_NONE)
		message_out_of_memory();
	*text = intern_data(&tree->texts, id);
	return id;
}

static uint32_t root(struct tree *tree, bool is_main)
{
	for (uint32_t index = (uint32_t)tree->nodes.count; index < TREE_ROOTS; index++)
		records_find(&tree->nodes, sizeof(struct tree_node), &index, sizeof(index));
	return is_main ? TREE_MAIN_THREADS : TREE_OTHER_THREADS;
}

static uint32_t child(struct tree *tree, uint32_t parent, struct merged_frame frame)
{
	const uint32_t key[] = { parent,
				 keep(tree, &frame.function),
				 keep(tree, &frame.library),
				 keep(tree, &frame.file),
				 keep(tree, &frame.offset),
				 (uint32_t)frame.line };
	uint32_t index = records_find(&tree->nodes, sizeof(struct tree_node), key, sizeof(key));
	node_at(tree, index)->frame = frame;
	node_at(tree, index)->parent = parent;
	return index;
}

static uint32_t add_counts(uint32_t a, uint32_t b)
{
	return LESSER(a + b, (uint32_t)INT32_MAX);
}

void tree_add(struct tree *tree, uint32_t member, bool is_main, struct json_object *frames)
{
	uint32_t at = root(tree, is_main);
	for (size_t index = json_count(frames); index--;) {
		struct merged_frame frame = frame_read(json_object_array_get_idx(frames, index));
		// With no line, the offset is what tells one call in the application from another.
		if (frame.line ||
		    (frame.function && (!index || frame_owner(&frame) != OWNER_APPLICATION)))
			frame.offset = NULL;
		at = child(tree, at, frame);
	}
	struct tree_node *node = node_at(tree, at);
	node->threads = add_counts(node->threads, 1);
	ranges_add(&node->members, member, member);
}

// All that passes through a node.
struct subtree {
	struct tree_node *node;
	struct ranges members;
	uint32_t threads;
	bool is_main;
	size_t child_count;
	struct subtree **children;
};

// Where a node has one child and no stack of its own, nothing need be kept for it.
static struct subtree *end_of_branch(struct subtree *subtree)
{
	while (subtree->child_count == 1 && !subtree->node->threads)
		subtree = *subtree->children;
	return subtree;
}

static int compare_subtrees(const void *a, const void *b)
{
	struct subtree *left = *(struct subtree *const *)a, *right = *(struct subtree *const *)b;
	return set_compare(&end_of_branch(left)->members, &end_of_branch(right)->members)
		       ?: frame_compare(&left->node->frame, &right->node->frame);
}

// `links` has room for a pointer to each.
static void link_subtrees(const struct tree *tree, struct subtree *subtrees, struct subtree **links)
{
	uint32_t count = (uint32_t)tree->nodes.count;
	for (uint32_t i = TREE_ROOTS; i < count; i++)
		subtrees[node_at(tree, i)->parent].child_count++;
	for (uint32_t i = 0; i < count; i++) {
		struct subtree *subtree = &subtrees[i],
			       *parent = &subtrees[node_at(tree, i)->parent];
		subtree->node = node_at(tree, i);
		subtree->children = links;
		links += subtree->child_count;
		subtree->child_count = 0;
		subtree->is_main = i < TREE_ROOTS ? i == TREE_MAIN_THREADS : parent->is_main;
		if (i >= TREE_ROOTS)
			parent->children[parent->child_count++] = subtree;
	}
}

static void sum_up(struct subtree *subtree)
{
	if (subtree->child_count == 1 && !subtree->node->threads)
		return;
	subtree->threads = subtree->node->threads;
	ranges_add_all(&subtree->members, &subtree->node->members);
	FOR_EACH (each, subtree->children, subtree->child_count) {
		const struct subtree *end = end_of_branch(*each);
		subtree->threads = add_counts(subtree->threads, end->threads);
		ranges_add_all(&subtree->members, &end->members);
	}
	qsort(subtree->children, subtree->child_count, sizeof(struct subtree *), compare_subtrees);
}

// Returns its list of frames, which is empty so far.
static struct json_object *write_branch(struct json_object *list, const char *key, uint32_t depth,
					bool is_main, struct ranges *members, uint32_t threads)
{
	struct json_object *branch = json_append_object(list);
	json_add(branch, "depth", json_int(depth));
	if (!depth)
		json_add(branch, "main", json_object_new_boolean(is_main));
	set_write(branch, key, members);
	json_add(branch, "threads", json_int(threads));
	return json_add(branch, "frames", json_object_new_array());
}

static void write_frame(struct json_object *frames, const struct merged_frame *frame)
{
	struct json_object *object = frame_write(frame);
	if (frame_owner(frame) == OWNER_RUNTIME)
		json_add(object, "runtime", json_object_new_boolean(true));
	json_object_array_add(frames, object);
}

struct pending {
	struct subtree *start;
	uint32_t depth;
};

static void write_subtrees(struct json_object *list, const char *key, struct subtree *subtrees,
			   size_t count)
{
	AUTO_FREE struct pending *stack = allocate(count * sizeof(*stack));
	size_t height = 0;
	for (size_t i = TREE_ROOTS; i--;)
		if (subtrees[i].child_count || subtrees[i].threads)
			stack[height++] = (struct pending){ &subtrees[i] };
	while (height) {
		const struct pending next = stack[--height];
		struct subtree *end = end_of_branch(next.start);
		struct json_object *frames = write_branch(list, key, next.depth, end->is_main,
							  &end->members, end->threads);
		if (next.depth)
			write_frame(frames, &next.start->node->frame);
		for (struct subtree *at = next.start; at != end; at = *at->children)
			write_frame(frames, &(*at->children)->node->frame);
		if (end->child_count && end->node->threads)
			write_branch(list, key, next.depth + 1, end->is_main, &end->node->members,
				     end->node->threads);
		for (size_t i = end->child_count; i--;)
			stack[height++] = (struct pending){ end->children[i], next.depth + 1 };
	}
}

struct json_object *tree_write(struct tree *tree, const char *key)
{
	root(tree, true);
	size_t count = tree->nodes.count;
	AUTO_FREE struct subtree *subtrees = allocate(count * sizeof(*subtrees));
	AUTO_FREE struct subtree **links = allocate(count * sizeof(struct subtree *));
	link_subtrees(tree, subtrees, links);
	for (size_t i = count; i--;)
		sum_up(&subtrees[i]);
	struct json_object *list = json_object_new_array();
	write_subtrees(list, key, subtrees, count);
	FOR_EACH (subtree, subtrees, count)
		ranges_deinit(&subtree->members);
	return list;
}

bool tree_is_valid(struct json_object *branches, const char *key)
{
	int64_t deepest = 0;
	FOR_EACH_JSON (branch, branches) {
		int64_t depth = json_member_int(branch, "depth");
		int64_t threads = json_member_int(branch, "threads");
		if (depth < 0 || depth > deepest || threads < 1 || threads > INT32_MAX ||
		    !set_is_valid(branch, key) ||
		    !json_object_is_type(json_member(branch, "frames"), json_type_array))
			return false;
		deepest = depth + 1;
	}
	return true;
}

static bool forks(struct json_object *branches, size_t index)
{
	return json_member_int(json_object_array_get_idx(branches, index + 1), "depth") >
	       json_member_int(json_object_array_get_idx(branches, index), "depth");
}

void tree_read(struct tree *tree, struct json_object *branches, const char *key)
{
	AUTO_FREE uint32_t *ends = allocate((json_count(branches) + 1) * sizeof(*ends));
	FOR_EACH_JSON (branch, branches) {
		int64_t depth = json_member_int(branch, "depth");
		uint32_t at = depth ? ends[depth - 1] : root(tree, json_member_int(branch, "main"));
		FOR_EACH_JSON (frame, json_member(branch, "frames"))
			at = child(tree, at, frame_read(frame));
		ends[depth] = at;
		if (forks(branches, branch_index))
			continue;
		struct tree_node *node = node_at(tree, at);
		node->threads =
			add_counts(node->threads, (uint32_t)json_member_int(branch, "threads"));
		set_read(branch, key, &node->members);
	}
}
