#include "cli/merge/places.h"

#include "cli/message.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define MAX_CALLERS 64

// What the frames down to a node come to.
struct path {
	const struct tree_node *own, *callee; // The last of the application's, and the next.
	const struct path *caller;	      // The one that ends in the frame before `own`.
	bool is_main, in_runtime;
};

struct place {
	// What its threads do not all agree on is left out of these two.
	struct merged_frame frame;
	const char *callee;
	char *callers; // Or NULL.
	bool is_main, in_runtime;
	struct ranges members;
};

static struct path extend(const struct path *before, const struct tree_node *node)
{
	struct path path = *before;
	if (path.in_runtime)
		return path;
	enum frame_owner owner = frame_owner(&node->frame);
	if (owner == OWNER_APPLICATION)
		return (struct path){ node, NULL, before, path.is_main };
	path.callee = path.callee ?: node;
	path.in_runtime = owner == OWNER_RUNTIME;
	return path;
}

// As "solve:31 < main:58". To be freed.
static char *describe_callers(const struct path *path)
{
	char *text = NULL;
	for (int i = 0; i < MAX_CALLERS && (path = path->caller)->own; i++) {
		const struct merged_frame *frame = &path->own->frame;
		if (text_compare(frame->function, "_start") == 0)
			break;
		AUTO_FREE char *inner = text;
		AUTO_FREE char *caller =
			frame->function && frame->line
				? text_format("%s:%d", frame->function, frame->line)
				: frame_describe(frame);
		text = inner ? text_format("%s < %s", inner, caller) : text_copy(caller);
	}
	return text;
}

// The tree keeps one copy of each text, so equal ones have one address.
static void add_to_place(struct records *places, const struct path *path, struct ranges *members)
{
	const struct merged_frame *frame = &path->own->frame;
	const uintptr_t key[] = { path->own->parent, path->callee ? (uintptr_t)path->own : 0,
				  (uintptr_t)frame->function, (uintptr_t)frame->library };
	size_t known = places->count;
	uint32_t index = records_find(places, sizeof(struct place), key, sizeof(key));
	struct place *place = (struct place *)places->each + index;
	const char *callee = path->callee ? path->callee->frame.function : NULL;
	if (index == known)
		*place = (struct place){ *frame, callee, describe_callers(path), path->is_main };
	if (place->callee != callee)
		place->callee = NULL;
	if (frame_compare(&place->frame, frame) != 0)
		place->frame = (struct merged_frame){ frame->function, frame->library };
	place->in_runtime |= path->in_runtime;
	ranges_add_all(&place->members, members);
}

static void find_places(const struct tree *tree, struct records *ret)
{
	struct tree_node *nodes = tree->nodes.each;
	AUTO_FREE struct path *paths = allocate((tree->nodes.count + 1) * sizeof(*paths));
	paths[TREE_MAIN_THREADS].is_main = true;
	for (size_t i = TREE_ROOTS; i < tree->nodes.count; i++) {
		paths[i] = extend(&paths[nodes[i].parent], &nodes[i]);
		if (nodes[i].threads && paths[i].own)
			add_to_place(ret, &paths[i], &nodes[i].members);
	}
}

// Those in MPI most often wait for those that are not.
static int compare_places(const void *a, const void *b)
{
	struct place *left = *(struct place *const *)a, *right = *(struct place *const *)b;
	const int orders[] = { COMPARE(left->in_runtime, right->in_runtime),
			       set_compare(&left->members, &right->members),
			       frame_compare(&left->frame, &right->frame),
			       text_compare(left->callee, right->callee),
			       text_compare(left->callers, right->callers) };
	FOR_EACH (order, orders, ARRAY_SIZE(orders))
		if (*order)
			return *order;
	return 0;
}

static void write_place(struct group *group, struct json_object *list, struct place *place)
{
	AUTO_FREE char *where = frame_describe(&place->frame);
	AUTO_FREE char *detail =
		text_format("%sin %s%s%s", place->is_main ? "" : "a thread is ", where,
			    place->callee ? ", calling " : "", place->callee ?: "");
	struct json_object *finding = group_add_finding(
		group, list, place->is_main ? "place" : "thread", &place->members, detail);
	if (!finding)
		return;
	json_add(finding, "frame", frame_write(&place->frame));
	json_add(finding, "callers", json_text(place->callers));
}

// Returns how many are odd among the places of the main threads, or of the others.
static size_t write_odd(struct group *group, struct json_object *list, struct place **places,
			bool is_main)
{
	uint64_t all = ranges_size(&group->members), most = 0, most_in_runtime = 0;
	for (struct place **place = places; *place; place++) {
		uint64_t size = (*place)->is_main == is_main ? ranges_size(&(*place)->members) : 0;
		most = GREATER(most, size);
		if ((*place)->in_runtime)
			most_in_runtime = GREATER(most_in_runtime, size);
	}
	size_t before = json_count(list);
	for (struct place **place = places; *place; place++) {
		uint64_t size = ranges_size(&(*place)->members);
		bool is_rare = 2 * size <= most && 3 * size <= all;
		bool is_awaited = !(*place)->in_runtime && size < all && 2 * most_in_runtime >= all;
		if ((*place)->is_main == is_main && (is_rare || is_awaited))
			write_place(group, list, *place);
	}
	return json_count(list) - before;
}

void places_write(struct group *group, struct json_object *places, struct json_object *odd)
{
	struct records found = { 0 };
	find_places(&group->tree, &found);
	AUTO_FREE struct place **sorted =
		records_sorted(&found, sizeof(struct place), compare_places);
	// Other threads often differ by design: one rank has a logger, say.
	if (!write_odd(group, odd, sorted, true))
		write_odd(group, odd, sorted, false);
	AUTO_RANGES struct ranges placed = { 0 };
	for (struct place **place = sorted; *place; place++) {
		if ((*place)->is_main) {
			write_place(group, places, *place);
			ranges_add_all(&placed, &(*place)->members);
		}
		ranges_deinit(&(*place)->members);
		free((*place)->callers);
	}
	records_deinit(&found);
	AUTO_RANGES struct ranges lost = ranges_without(&group->members, &placed);
	if (placed.count)
		group_add_finding(group, odd, "unplaced", &lost,
				  "the main thread has no frame of the application's");
}
