// ROCr keeps its allocations in a std::map, within its one Runtime object. No symbol names either.
// So we follow each pointer among its variables, and look for a tree whose values are regions.
#include "libattach/base/scope.h"
#include "libattach/core/rocm.h"
#include "libattach/core/rocr_objects.h"
#include "libattach/gpu/gpu.h"
#include "libattach/process/maps.h"
#include "proto/macros.h"

#define WORD sizeof(uint64_t)
#define MAX_VARIABLES_SIZE (4 << 20)
#define RUNTIME_SIZE 4096
#define MAX_ALLOCATIONS (1 << 20)
#define MAX_DEPTH 64
#define READ_TRIES 10

// libstdc++'s. A tree's header is such a node, whose parent is the root and whose key the count.
struct node {
	uint32_t colour, padding;
	uint64_t parent, left, right;
	uint64_t key;
	uint64_t region, size; // An import has no region.
};

struct walk {
	const struct reader *reader;
	struct pool *pool;
	struct latt_gpu *gpu;
	uint64_t last_address, last_region;
	int64_t last_node;
};

static bool is_header(const struct reader *reader, uint64_t address, const uint64_t *words)
{
	const struct node *header = (const struct node *)words;
	struct node root;
	if (header->colour || !header->parent || !header->key || header->key > MAX_ALLOCATIONS ||
	    !READ_VALUE(reader, header->parent, &root) || root.parent != address)
		return false;
	const uint64_t nodes[] = { header->parent, header->left, header->right };
	FOR_EACH (node, nodes, ARRAY_SIZE(nodes))
		if (rocr_is(reader, read_word_or_0(reader, *node + offsetof(struct node, region)),
			    ROCR_REGION))
			return true;
	return false;
}

static uint64_t header_within(struct latt_process *process, uint64_t object)
{
	const struct mapping *mapping = object % WORD ? NULL : maps_find(process, object);
	uint64_t words[RUNTIME_SIZE / WORD];
	size_t size = mapping && mapping->writable && !mapping->inode
			      ? LESSER(sizeof(words), mapping->end - object)
			      : 0;
	if (!size || !read_bytes(&process->reader, object, words, size))
		return 0;
	for (size_t at = 0; at + sizeof(struct node) <= size; at += WORD)
		if (is_header(&process->reader, object + at, &words[at / WORD]))
			return object + at;
	return 0;
}

// `variable` is any of the library's.
static uint64_t find_header(struct latt_process *process, const struct runtime_image *image,
			    uint64_t variable)
{
	struct elf_segments segments;
	if (!link_entry_segments(image->reader, &image->entry, &segments))
		return 0;
	uint64_t start = variable, end = variable;
	while (end - start < MAX_VARIABLES_SIZE && elf_segments_hold(&segments, end, WORD, PF_W))
		end += WORD;
	while (end - start < MAX_VARIABLES_SIZE &&
	       elf_segments_hold(&segments, start - WORD, WORD, PF_W))
		start -= WORD;
	AUTO_FREE uint64_t *words = malloc(end - start + 1);
	if (!words || !read_bytes(image->reader, start, words, end - start))
		return 0;
	uint64_t header = 0;
	for (size_t i = 0; i < (end - start) / WORD && !header; i++)
		header = words[i] - start < end - start ? 0 : header_within(process, words[i]);
	return header;
}

static bool add(struct walk *walk, const struct node *node)
{
	struct latt_gpu *gpu = walk->gpu;
	if (node->key <= walk->last_address || node->size > INT64_MAX ||
	    gpu->allocation_count == MAX_ALLOCATIONS)
		return false;
	walk->last_address = node->key;
	if (node->region != walk->last_region) {
		if (node->region && !rocr_is(walk->reader, node->region, ROCR_REGION))
			return false;
		walk->last_region = node->region;
		walk->last_node =
			rocr_node_of(walk->reader, rocr_agent_of(walk->reader, node->region));
	}
	struct latt_gpu_allocation *allocation = POOL_APPEND(
		walk->pool, gpu->allocations, gpu->allocation_count, struct latt_gpu_allocation);
	if (allocation)
		*allocation = (struct latt_gpu_allocation){ node->key, (int64_t)node->size,
							    walk->last_node < 0 ? LATT_UNKNOWN
										: walk->last_node };
	return allocation;
}

// Returns false if the tree is not whole, as it is not while it changes.
static bool visit(struct walk *walk, uint64_t address, uint64_t parent, int depth)
{
	struct node node;
	return !address || (depth < MAX_DEPTH && READ_VALUE(walk->reader, address, &node) &&
			    node.parent == parent && visit(walk, node.left, address, depth + 1) &&
			    add(walk, &node) && visit(walk, node.right, address, depth + 1));
}

const char *gpu_read_allocations(struct latt_process *process, const struct runtime_image *image,
				 struct pool *pool, struct latt_gpu *gpu)
{
	struct runtime_facts facts = { 0 };
	rocm_describe_hsa(image, &facts);
	if (rocm_state_of_hsa(image, &facts) == LATT_RUNTIME_LOADED)
		return NULL;
	uint64_t address = find_header(process, image, facts.state_at);
	for (int tries = 0; address && tries < READ_TRIES; tries++) {
		struct walk walk = { &process->reader, pool, gpu, .last_node = -1 };
		struct node header;
		if (READ_VALUE(walk.reader, address, &header) &&
		    visit(&walk, header.parent, address, 0) && gpu->allocation_count == header.key)
			return NULL;
		gpu->allocations = NULL;
		gpu->allocation_count = 0;
	}
	gpu->lacks_allocations = true;
	return address ? "its allocations kept changing as they were read; attach --tool gpu"
		       : "this release's list of allocations cannot be found; attach --tool gpu";
}
