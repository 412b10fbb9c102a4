#include "agent/probes/site.h"

#include <errno.h>
#include <string.h>

#include "agent/base/lasting.h"
#include "agent/loader/libraries.h"
#include "agent/patch/code_patch.h"
#include "agent/probes/pads.h"
#include "proto/macros.h"

#define BUCKET_COUNT 4096

// Sites that are close together share a bucket, or have neighbouring ones.
#define BUCKET_SPAN PUN_MAX_SPAN

static struct site *buckets[BUCKET_COUNT];
static bool has_sites;

static struct site **bucket_of(const unsigned char *code)
{
	return &buckets[(uint64_t)code / BUCKET_SPAN % BUCKET_COUNT];
}

void sites_visit_open(void (*visit)(struct site *site, void *context), void *context)
{
	FOR_EACH (bucket, buckets, has_sites ? BUCKET_COUNT : 0)
		for (struct site *site = *bucket; site; site = site->next_in_bucket)
			if (site->steps_taken)
				visit(site, context);
}

// Whether the code is as the steps so far have left it.
static bool is_intact(const struct site *site)
{
	unsigned char expected[PUN_MAX_SPAN];
	memcpy(expected, site->original, sizeof(expected));
	FOR_EACH (step, site->pun.steps, site->steps_taken)
		expected[step->offset] = step->value;
	return memcmp(site->code, expected, site->has_pads ? site->pun.span : PUN_MAX_SPAN) == 0;
}

struct site *site_for(unsigned char *code, enum site_kind kind)
{
	struct site **bucket = bucket_of(code);
	for (struct site *site = *bucket; site; site = site->next_in_bucket)
		if (site->code == code && site->kind == kind &&
		    (site->steps_taken || is_intact(site)))
			return site;
	struct site *site = lasting_allocate(sizeof(*site));
	if (!site)
		return NULL;
	*site = (struct site){ .next_in_bucket = *bucket, .kind = kind, .code = code };
	memcpy(site->original, code, PUN_MAX_SPAN);
	has_sites = true;
	return *bucket = site;
}

// Each relies on its bytes staying as they are.
static bool overlaps_open_site(const struct site *site)
{
	for (long step = -1; step <= 1; step++)
		for (const struct site *other = *bucket_of(site->code + step * BUCKET_SPAN); other;
		     other = other->next_in_bucket)
			if (other != site && other->steps_taken &&
			    other->code < site->code + site->pun.span &&
			    site->code < other->code + other->pun.span)
				return true;
	return false;
}

static int make_pads(struct site *site)
{
	const struct pun *pun = &site->pun;
	int error = 0;
	FOR_EACH (step, pun->steps, pun->step_count - 1)
		if (step->pad && !error)
			error = pad_jump(step->pad, step->to);
	unsigned char stub[ARCH_MAX_STUB_SIZE];
	size_t size = site->kind == SITE_PROBE ? arch_encode_probe_stub(site, site->code, stub)
					       : arch_encode_entry_stub(&site->target, stub);
	if (!error)
		error = pad_jump_to_code(pun->steps[pun->step_count - 1].pad, stub, size);
	uint64_t spares[PUN_MAX_SPARE_PADS];
	size_t count =
		site->kind == SITE_PROBE ? arch_pads_under_breakpoints(site->code, pun, spares) : 0;
	FOR_EACH (spare, spares, count)
		if (!error)
			error = pad_jump_to_code(*spare, stub, size);
	site->has_pads = !error;
	return error;
}

static bool is_open(const struct site *site)
{
	return site->steps_taken && site->steps_taken == site->pun.step_count;
}

static bool is_nop(const struct site *site)
{
	return site->kind == SITE_PROBE ? arch_is_probe(site->original)
					: arch_find_entry_nops(site->original) == site->original;
}

static void count_listener(const struct site *site, int change)
{
	if (site->semaphore)
		__atomic_fetch_add(site->semaphore, change, __ATOMIC_SEQ_CST);
}

const char *site_open(struct site *site)
{
	static const char no_room[] = "no address that its jump could lead to is free";
	static const char unwritable[] = "the process may not change its own code";
	if (is_open(site))
		return NULL;
	if (!is_intact(site) || !is_nop(site))
		return "a debugger or a tracer has changed its code";
	pun_planner *plan = site->kind == SITE_PROBE ? arch_plan_probe : arch_plan_entry;
	if (!site->has_pads && !plan(site->code, pad_has_good_room, &site->pun) &&
	    !plan(site->code, pad_has_room, &site->pun))
		return no_room;
	if (overlaps_open_site(site))
		return "it is too close to another that is in use";
	int error = site->has_pads ? 0 : make_pads(site);
	if (error)
		return error == EEXIST || error == ERANGE || error == ENOMEM ? no_room : unwritable;
	for (; site->steps_taken < site->pun.step_count; site->steps_taken++) {
		const struct pun_step *step = &site->pun.steps[site->steps_taken];
		if (code_write(site->code + step->offset, &step->value, 1)) {
			site_close(site);
			return unwritable;
		}
	}
	count_listener(site, 1);
	return NULL;
}

// A debugger that has its breakpoint on the jump will write the jump back. So the site then stays
// as it is, which is harmless, for a later close to finish.
void site_close(struct site *site)
{
	while (site->steps_taken) {
		const struct pun_step *step = &site->pun.steps[site->steps_taken - 1];
		if (site->code[step->offset] != step->value ||
		    code_write(site->code + step->offset, &site->original[step->offset], 1))
			return;
		if (is_open(site))
			count_listener(site, -1);
		site->steps_taken--;
	}
}

static void forget(struct site *site)
{
	site->steps_taken = 0;
	site->listeners = 0;
}

static void drop(struct site *site, void *context)
{
	const uint64_t *span = context;
	if ((uint64_t)site->code >= span[0] && (uint64_t)site->code < span[1])
		forget(site);
}

void sites_drop(uint64_t start, uint64_t end)
{
	sites_visit_open(drop, (uint64_t[]){ start, end });
}

// A child may have unloaded a library while nothing of ours watched, and loaded another there.
static void close_if_there(struct site *site, void *unused)
{
	const struct library *library = library_at(site->code);
	struct elf_segments segments;
	site->listeners = 0;
	if (library && library_segments(library, &segments) &&
	    elf_segments_hold(&segments, (uint64_t)site->code, PUN_MAX_SPAN, PF_R | PF_X) &&
	    (is_intact(site) || (arch_is_breakpoint(site->code) && code_may_be_traced())))
		site_close(site);
	else
		forget(site);
}

void sites_close_all(void)
{
	sites_visit_open(close_if_there, NULL);
}
