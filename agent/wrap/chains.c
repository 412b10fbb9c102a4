#include "agent/wrap/chains.h"

#include <limits.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/base/lasting.h"
#include "agent/patch/closure.h"
#include "agent/wrap/call_hooks.h"
#include "agent/wrap/relays.h"
#include "proto/hash.h"
#include "proto/macros.h"

#define BUCKETS 256

static struct chain *buckets[BUCKETS];
static uint64_t generation = 1, last_serial;

#define FOR_EACH_CHAIN(chain)                \
	FOR_EACH (bucket_, buckets, BUCKETS) \
		for (struct chain * (chain) = *bucket_; (chain); (chain) = (chain)->next_in_bucket)

static bool can_serve(const struct wrap *wrap, enum special special, bool in_default_namespace)
{
	return special < (wrap->action.wrapper ? SPECIAL_ENTRY_ONLY : SPECIAL_NEVER) &&
	       (in_default_namespace || !wrap->default_namespace_only);
}

static bool takes_calls_of(const struct wrap *wrap, const char *caller)
{
	return pattern_match_library(wrap->libraries, caller) &&
	       !(wrap->other_than && pattern_match_library(wrap->other_than, caller));
}

enum pattern_match chains_demand(const struct library *caller, const char *name,
				 const char *version, struct chain_key *ret)
{
	enum pattern_match best = PATTERN_MISSES;
	*ret = (struct chain_key){ .name = name,
				   .in_default_namespace =
					   !caller->object->birth.library.namespace_id };
	for (const struct wrap *wrap = agent->wraps.newest; wrap; wrap = wrap->older) {
		enum pattern_match match = pattern_match_symbol(wrap->functions, name, version);
		if (!match || wrap->at_entries || !takes_calls_of(wrap, library_path(caller)) ||
		    !can_serve(wrap, wrap->tool ? special_of(name) : SPECIAL_NOT,
			       ret->in_default_namespace))
			continue;
		best = GREATER(best, match);
		if (wrap->libraries)
			ret->caller = library_path(caller);
		if (!pattern_match_symbol(wrap->functions, name, NULL))
			ret->version = version;
	}
	return best;
}

static bool applies(const struct wrap *wrap, const struct chain *chain)
{
	const struct chain_key *key = &chain->key;
	return wrap->at_entries == key->at_entry &&
	       (!wrap->end || (uint64_t)key->original - wrap->start < wrap->end - wrap->start) &&
	       pattern_match_symbol(wrap->functions, key->name, key->version) &&
	       takes_calls_of(wrap, key->caller) &&
	       can_serve(wrap, chain->special, key->in_default_namespace);
}

static struct link *link_of(const struct chain *chain, const struct wrap *wrap)
{
	struct link *link = chain->links;
	while (link && link->wrap != wrap)
		link = link->sibling;
	return link;
}

static void *run_step(void *context, struct call_frame *frame)
{
	const struct link *link = context;
	return link->serial && agent->armed ? link->action.step(frame, link->next) : link->next;
}

static struct link *idle_link(struct chain *chain, const struct wrap_action *action)
{
	for (struct link *link = chain->links; link; link = link->sibling)
		if (!link->wrap && memcmp(&link->action, action, sizeof(*action)) == 0)
			return link;
	closure_handler *handler = action->wrapper ? relays_enter : call_hooks_enter;
	struct link *link = lasting_allocate(sizeof(*link));
	void *closure = link ? closure_create(action->step ? run_step : handler, link) : NULL;
	if (!closure) {
		lasting_release(link, sizeof(*link));
		return NULL;
	}
	*link = (struct link){
		.action = *action, .chain = chain, .sibling = chain->links, .closure = closure
	};
	chain->links = link;
	return link;
}

static void go_through_closure(struct link *link)
{
	link->slot.wrapper = link->closure;
	link->slot.next = &link->next;
}

// A typed wrapper has one variable for what comes next. With one link that is the link's own, and
// nothing of ours runs in a call. With more, it leads to a relay.
static bool connect_typed(struct wrap *wrap, struct link *link)
{
	struct link *first = wrap->direct_link;
	if (!first && !relays_exist(wrap->action.next)) {
		link->slot.wrapper = wrap->action.wrapper;
		link->slot.next = wrap->action.next;
		wrap->direct_link = link;
		return true;
	}
	link->next = link->next ? link->next : link->chain->key.original;
	void *relay = relays_get(first ? first : link);
	if (!relay)
		return false;
	if (first) {
		first->next = *wrap->action.next;
		go_through_closure(first);
		slot_chain_refresh(&first->chain->slots);
		wrap->direct_link = NULL;
	}
	*wrap->action.next = relay;
	return true;
}

static void complain(const struct wrap *wrap, const char *name)
{
	static uint64_t last_generation;
	if (!wrap->tool || last_generation == generation)
		return;
	last_generation = generation;
	latt_log(wrap->tool->handle,
		 "%s and further functions are not wrapped: the limit is %d; narrow the pattern",
		 name, ARCH_HEAD_COUNT);
	attachment_count_loss(wrap->tool->attachment, 1);
}

static void add_link(struct chain *chain, struct wrap *wrap)
{
	static const int after_all_tools = INT_MAX;
	struct link *link = idle_link(chain, &wrap->action);
	if (link)
		go_through_closure(link);
	if (!link || (wrap->action.wrapper && !connect_typed(wrap, link))) {
		complain(wrap, chain->key.name);
		return;
	}
	link->slot.rank = wrap->tool ? &wrap->tool->rank : &after_all_tools;
	link->wrap = wrap;
	link->tool = wrap->tool;
	link->context = wrap->context;
	link->function_data = NULL;
	link->serial = ++last_serial;
	slot_chain_add(&chain->slots, &link->slot);
}

static void remove_link(struct link *link)
{
	link->serial = 0;
	link->wrap = NULL;
	slot_chain_remove(&link->chain->slots, &link->slot);
}

// The oldest first, so that one tool's wraps run in the order in which it made them.
static void add_links(struct chain *chain, struct wrap *wrap)
{
	struct wrap *oldest_missing;
	const struct wrap *done = NULL;
	do {
		oldest_missing = NULL;
		for (struct wrap *each = wrap; each != done; each = each->older)
			if (applies(each, chain) && !link_of(chain, each))
				oldest_missing = each;
		if (oldest_missing)
			add_link(chain, oldest_missing);
		done = oldest_missing;
	} while (done);
}

static bool is_same_text(const char *left, const char *right)
{
	return left && right ? strcmp(left, right) == 0 : left == right;
}

static bool is_same(const struct chain_key *left, const struct chain_key *right)
{
	return left->original == right->original && is_same_text(left->name, right->name) &&
	       is_same_text(left->version, right->version) &&
	       is_same_text(left->caller, right->caller) &&
	       left->in_default_namespace == right->in_default_namespace &&
	       left->at_entry == right->at_entry;
}

static struct chain *create_chain(const struct chain_key *key, struct chain **bucket)
{
	struct chain *chain = lasting_allocate(sizeof(*chain));
	if (!chain)
		return NULL;
	chain->key = (struct chain_key){ key->original,
					 lasting_text(key->name),
					 lasting_text(key->version),
					 lasting_text(key->caller),
					 key->in_default_namespace,
					 key->at_entry };
	if (!is_same(&chain->key, key) || !slot_chain_init(&chain->slots, key->original)) {
		lasting_release(chain, sizeof(*chain));
		return NULL;
	}
	chain->special = special_of(key->name);
	chain->next_in_bucket = *bucket;
	*bucket = chain;
	return chain;
}

void *chains_head(const struct chain_key *key, bool create)
{
	struct chain **bucket = &buckets[hash_word(0, (uint64_t)key->original) % BUCKETS];
	struct chain *chain = *bucket;
	while (chain && !is_same(&chain->key, key))
		chain = chain->next_in_bucket;
	if (!chain && create && !(chain = create_chain(key, bucket)))
		for (const struct wrap *wrap = agent->wraps.newest; wrap; wrap = wrap->older)
			if (pattern_match_symbol(wrap->functions, key->name, key->version))
				complain(wrap, key->name);
	if (!chain)
		return key->original;
	if (chain->checked != generation)
		add_links(chain, agent->wraps.newest);
	chain->checked = chain->used = generation;
	return chain->slots.head;
}

// The program may hold a head that it got from dlsym(), or copied from a slot.
void chains_add(struct wrap *wrap)
{
	generation++;
	FOR_EACH_CHAIN (chain) {
		bool in_use = chain->slots.first || (!chain->key.caller && !chain->key.version);
		if (in_use && applies(wrap, chain))
			add_link(chain, wrap);
	}
}

void chains_remove(const struct wrap *wrap)
{
	FOR_EACH_CHAIN (chain) {
		struct link *link = link_of(chain, wrap);
		if (link)
			remove_link(link);
	}
}

bool chains_serve(const struct wrap *wrap, const char *word)
{
	FOR_EACH_CHAIN (chain)
		if (chain->used == generation && link_of(chain, wrap) &&
		    pattern_match_symbol(word, chain->key.name, chain->key.version))
			return true;
	return false;
}

static void destroy_chain(struct chain *chain)
{
	for (struct link *link = chain->links, *next; link; link = next) {
		next = link->sibling;
		if (link->wrap && link->wrap->direct_link == link)
			link->wrap->direct_link = NULL;
		link->serial = 0;
		relays_forget(link);
		closure_destroy(link->closure);
		lasting_release(link, sizeof(*link));
	}
	slot_chain_deinit(&chain->slots);
	lasting_release(chain, sizeof(*chain));
}

void chains_forget(uint64_t start, uint64_t end)
{
	FOR_EACH (bucket, buckets, BUCKETS) {
		for (struct chain **place = bucket, *chain; (chain = *place);) {
			if ((uint64_t)chain->key.original - start >= end - start) {
				place = &chain->next_in_bucket;
				continue;
			}
			*place = chain->next_in_bucket;
			destroy_chain(chain);
		}
	}
}

void chains_disown(void)
{
	generation++;
	FOR_EACH_CHAIN (chain) {
		for (struct link *link = chain->links; link; link = link->sibling) {
			link->serial = 0;
			link->wrap = NULL;
		}
		chain->slots.first = NULL;
	}
}
