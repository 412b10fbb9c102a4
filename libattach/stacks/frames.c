// From addresses to named frames. Each address is looked up once, and each stack is built once.
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/process/maps.h"
#include "libattach/stacks/survey.h"
#include "libattach/symbols/readable.h"
#include "libattach/unwind/go.h"

// One address, and the frames that it stands for.
struct site {
	struct frame frame;
	size_t count;
	struct latt_frame *frames;
};

struct naming {
	struct survey *survey;
	int64_t deadline_ns;
	size_t count;
	struct site *sites; // By address.
};

// Also for sites, which begin with a frame.
static int compare_frames(const void *a, const void *b)
{
	const struct frame *left = a, *right = b;
	return left->inside != right->inside ? COMPARE(left->inside, right->inside)
					     : COMPARE(left->pc, right->pc);
}

static int compare_stacks(const struct capture *left, const struct capture *right)
{
	int order = COMPARE(left->count, right->count);
	for (size_t i = 0; !order && i < left->count; i++)
		order = compare_frames(&left->frames[i], &right->frames[i]);
	return order;
}

static int compare_captures(const void *a, const void *b)
{
	const struct capture *left = *(const struct capture *const *)a,
			     *right = *(const struct capture *const *)b;
	int order = compare_stacks(left, right);
	return order ? order : COMPARE(left, right);
}

// Gives, for each capture, the index of the first that has an equal stack. To be freed.
static size_t *find_leaders(const struct survey *survey)
{
	AUTO_FREE const struct capture **sorted = calloc(survey->count, sizeof(struct capture *));
	size_t *leaders = sorted ? calloc(survey->count, sizeof(size_t)) : NULL;
	if (!leaders)
		return NULL;
	for (size_t i = 0; i < survey->count; i++)
		sorted[i] = &survey->captures[i];
	qsort(sorted, survey->count, sizeof(struct capture *), compare_captures);
	const struct capture *leader = sorted[0];
	FOR_EACH (capture, sorted, survey->count) {
		if (compare_stacks(leader, *capture) != 0)
			leader = *capture;
		leaders[*capture - survey->captures] = (size_t)(leader - survey->captures);
	}
	return leaders;
}

static bool list_sites(struct naming *naming, const size_t *leaders)
{
	const struct survey *survey = naming->survey;
	for (size_t i = 0; i < survey->count; i++) {
		FOR_EACH (frame, survey->captures[i].frames,
			  leaders[i] == i ? survey->captures[i].count : 0) {
			struct site *site = ARRAY_APPEND(naming->sites, naming->count);
			if (!site)
				return false;
			site->frame = *frame;
		}
	}
	if (naming->count)
		qsort(naming->sites, naming->count, sizeof(struct site), compare_frames);
	size_t kept = 0;
	FOR_EACH (site, naming->sites, naming->count)
		if (!kept || compare_frames(site, &naming->sites[kept - 1]) != 0)
			naming->sites[kept++] = *site;
	naming->count = kept;
	return true;
}

// Code outside any library may still have a mapping's name, as in a JIT's memfd.
static const char *library_name(struct survey *survey, const struct module *module,
				uint64_t address)
{
	const char *path = module ? module->library->path : NULL;
	const struct mapping *mapping = path && *path ? NULL : maps_find(survey->process, address);
	if (mapping)
		path = mapping->name;
	return path && *path ? pool_copy_text(survey->pool, path) : NULL;
}

static size_t find_places(struct naming *naming, struct module *module, uint64_t address,
			  struct source_place places[SOURCE_MAX_PLACES])
{
	struct survey *survey = naming->survey;
	// This first, since the DWARF may still be inflating in the background.
	const struct symbol *symbol = module_function_at(module, address);
	size_t count = 0;
	if (clock_now_ns() < naming->deadline_ns)
		count = module_find_source(module, address, places);
	else
		survey_note_gap(survey, "symbols",
				"time ran out before all lines and inlined frames were looked up; "
				"raise --timeout");
	count = GREATER(count, 1);
	// The symbol has a C++ function's full name, and the public one of its aliases.
	if (symbol)
		places[count - 1].function = symbol->name;
	return count;
}

static void name_site(struct naming *naming, struct site *site)
{
	struct survey *survey = naming->survey;
	// A handler returns to the very start of the kernel's frame's code, which no call precedes.
	uint64_t pc = site->frame.pc, address = site->frame.signal ? pc : site->frame.inside;
	struct module *module = modules_at(&survey->modules, address);
	struct source_place places[SOURCE_MAX_PLACES];
	places[0] = (struct source_place){ 0 };
	size_t count = module ? find_places(naming, module, address, places) : 1;
	const char *library = library_name(survey, module, address);
	site->frames = POOL_ARRAY(survey->pool, struct latt_frame, count);
	site->count = site->frames ? count : 0;
	for (size_t i = 0; i < site->count; i++)
		site->frames[i] = (struct latt_frame){
			.pc = pc,
			.function = readable_name(survey->pool, places[i].function),
			.library = library,
			.offset =
				module ? (int64_t)(pc - module->library->entry.bias) : LATT_UNKNOWN,
			.file = pool_copy_text(survey->pool, places[i].file),
			.line = places[i].line > 0 ? places[i].line : LATT_UNKNOWN,
			.inlined = i + 1 < count,
			.signal = site->frame.signal && i + 1 == count,
		};
}

static const struct site *site_of(const struct naming *naming, const struct frame *frame)
{
	return bsearch(frame, naming->sites, naming->count, sizeof(struct site), compare_frames);
}

// Returns whether that has taken any frames away.
static bool end_at_go_root(const struct naming *naming, struct capture *capture)
{
	size_t before = capture->count;
	for (size_t i = 0; i < capture->count && capture->end != UNWIND_WHOLE; i++) {
		const struct site *site = site_of(naming, &capture->frames[i]);
		if (!go_is_stack_root(site->frames[site->count - 1].function))
			continue;
		capture->count = i + 1;
		capture->end = UNWIND_WHOLE;
		if (capture->first_guess > i)
			capture->first_guess = 0;
	}
	return capture->count != before;
}

static void build_stack(const struct naming *naming, const struct capture *capture,
			struct latt_stack *stack)
{
	size_t count = 0;
	FOR_EACH (frame, capture->frames, capture->count)
		count += site_of(naming, frame)->count;
	const struct latt_frame **list =
		POOL_ARRAY(naming->survey->pool, const struct latt_frame *, count);
	FOR_EACH (frame, capture->frames, list ? capture->count : 0) {
		const struct site *site = site_of(naming, frame);
		FOR_EACH (named, site->frames, site->count)
			list[stack->frame_count++] = named;
	}
	stack->frames = list;
	stack->group = naming->survey->result->group_count++;
}

static void note_faults(struct survey *survey)
{
	FOR_EACH (module, survey->modules.each, survey->modules.count)
		if (*module && (*module)->fault)
			survey_note_gap(survey, "symbols",
					survey_text(survey, "%s may lack names and lines: %s",
						    (*module)->library->path
							    ? (*module)->library->path
							    : "a library",
						    (*module)->fault));
}

void describe_frames(struct survey *survey, struct latt_stack *stacks, int64_t deadline_ns)
{
	struct naming naming = { survey, deadline_ns };
	AUTO_FREE size_t *leaders = find_leaders(survey);
	survey->pool->failed |= !leaders || !list_sites(&naming, leaders);
	FOR_EACH (site, naming.sites, survey->pool->failed ? 0 : naming.count)
		name_site(&naming, site);
	bool any_is_cut = false;
	for (size_t i = 0; i < survey->count && !survey->pool->failed; i++)
		any_is_cut |= end_at_go_root(&naming, &survey->captures[i]);
	if (any_is_cut) {
		free(leaders);
		leaders = find_leaders(survey);
		survey->pool->failed |= !leaders;
	}
	for (size_t i = 0; leaders && i < survey->count && !survey->pool->failed; i++) {
		if (leaders[i] == i)
			build_stack(&naming, &survey->captures[i], &stacks[i]);
		else
			stacks[i] = stacks[leaders[i]];
		stacks[i].incomplete = describe_shortfall(survey, &survey->captures[i]);
	}
	note_faults(survey);
	free(naming.sites);
}
