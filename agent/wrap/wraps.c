#include "agent/wrap/wraps.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/base/lasting.h"
#include "agent/loader/lock.h"
#include "agent/probes/entries.h"
#include "agent/wrap/chains.h"
#include "agent/wrap/dl_calls.h"
#include "agent/wrap/slots.h"
#include "agent/wrap/special.h"

#define MAX_WORD_SHOWN 200

void wraps_enlist_own(struct wrap *wrap)
{
	wrap->older = agent->wraps.newest;
	wrap->direct_link = NULL;
	agent->wraps.newest = wrap;
	pattern_sieve_add(&agent->wraps.sieve, wrap->functions);
	chains_add(wrap);
}

static void insert(struct wrap *wrap)
{
	wraps_enlist_own(wrap);
	if (wrap->at_entries)
		entries_hook(wrap);
	else
		slots_wrap(wrap->functions);
}

void wraps_add_own(struct wrap *wrap)
{
	for (const struct wrap *each = agent->wraps.newest; each; each = each->older)
		if (each == wrap)
			return;
	insert(wrap);
}

static void report_idle_words(const struct wrap *wrap)
{
	char word[MAX_WORD_SHOWN];
	for (const char *rest = wrap->functions; rest;) {
		rest = pattern_take_word(rest, word, sizeof(word));
		if (strlen(word) + 1 < sizeof(word) && !chains_serve(wrap, word))
			latt_log(wrap->tool->handle,
				 "'%s' matches no %s in %s yet; it stays armed for later ones",
				 word, wrap->at_entries ? "patchable entry" : "call",
				 wrap->libraries ? wrap->libraries : "any library");
	}
}

static int check(const struct wrap *wanted, unsigned flags)
{
	if (!wanted->functions || !pattern_is_valid(wanted->functions) ||
	    !pattern_is_valid(wanted->libraries) || flags & ~(unsigned)LATT_WRAP_OPTIONAL)
		return -EINVAL;
	if (special_is_named(wanted->functions, wanted->action.wrapper))
		return -ENOTSUP;
	for (const struct wrap *each = agent->wraps.newest; each; each = each->older)
		if (wanted->action.next && each->action.next == wanted->action.next)
			return -EEXIST;
	return 0;
}

int wraps_add(struct tool *tool, const struct wrap *wanted, unsigned flags)
{
	int result = check(wanted, flags);
	struct wrap *wrap = result ? NULL : lasting_allocate(sizeof(*wrap));
	if (!wrap)
		return result ? result : -ENOMEM;
	*wrap = *wanted;
	wrap->tool = tool;
	wrap->functions = lasting_text(wanted->functions);
	wrap->libraries = lasting_text(wanted->libraries);
	if (!wrap->functions || !wrap->libraries != !wanted->libraries) {
		lasting_release(wrap, sizeof(*wrap));
		return -ENOMEM;
	}
	tool->uses_loader = true;
	if (!wrap->at_entries)
		dl_calls_follow();
	insert(wrap);
	if (!(flags & LATT_WRAP_OPTIONAL))
		report_idle_words(wrap);
	return 0;
}

static int add_for_tool(struct latt_tool *handle, const struct wrap *wanted, unsigned flags)
{
	struct tool *tool;
	int result = loader_lock_for(handle, &tool);
	if (result)
		return result;
	result = wraps_add(tool, wanted, flags);
	loader_unlock();
	return result;
}

int wraps_wrap(struct latt_tool *handle, const char *functions, const char *libraries,
	       void *wrapper, void *next, unsigned flags)
{
	struct wrap wanted = { functions, libraries, { .wrapper = wrapper, .next = next } };
	return wrapper && next ? add_for_tool(handle, &wanted, flags) : -EINVAL;
}

int wraps_hook(struct latt_tool *handle, const char *functions, const char *libraries,
	       latt_call_hook *enter, latt_call_hook *leave, void *context, unsigned flags)
{
	struct wrap wanted = { functions,
			       libraries,
			       { .enter = enter, .leave = leave },
			       .at_entries = flags & LATT_HOOK_ENTRIES,
			       .context = context };
	flags &= ~(unsigned)LATT_HOOK_ENTRIES;
	return enter || leave ? add_for_tool(handle, &wanted, flags) : -EINVAL;
}

// Each member that is not NULL narrows it.
struct choice {
	const struct wrap *wrap;
	const struct tool *tool;
	const char *functions;
	const void *context;
};

static bool is_chosen(const struct wrap *wrap, struct choice choice)
{
	return (!choice.wrap || wrap == choice.wrap) &&
	       (!choice.tool || wrap->tool == choice.tool) &&
	       (!choice.context || (!wrap->tool && wrap->context == choice.context)) &&
	       (!choice.functions || strcmp(wrap->functions, choice.functions) == 0);
}

static bool remove_chosen(struct choice choice)
{
	struct pattern_sieve kept = { 0 }, removed = { 0 };
	bool any = false;
	for (struct wrap **place = &agent->wraps.newest, *wrap; (wrap = *place);) {
		bool chosen = is_chosen(wrap, choice);
		pattern_sieve_add(chosen ? &removed : &kept, wrap->functions);
		if (!chosen) {
			place = &wrap->older;
			continue;
		}
		any = true;
		*place = wrap->older;
		chains_remove(wrap);
		if (wrap->tool)
			lasting_release(wrap, sizeof(*wrap));
	}
	agent->wraps.sieve = kept;
	if (any) {
		slots_update(&removed);
		entries_release();
	}
	return any;
}

int wraps_unwrap(struct latt_tool *handle, const char *functions)
{
	struct tool *tool;
	int result = functions ? loader_lock_for(handle, &tool) : -EINVAL;
	if (result)
		return result;
	bool found = remove_chosen((struct choice){ .tool = tool, .functions = functions });
	loader_unlock();
	return found ? 0 : -ENOENT;
}

void wraps_remove_own(struct wrap *wrap)
{
	remove_chosen((struct choice){ .wrap = wrap });
}

void wraps_remove_own_of(const void *context)
{
	remove_chosen((struct choice){ .context = context });
}

void wraps_undo(const struct tool *tool)
{
	remove_chosen((struct choice){ .tool = tool });
}

void wraps_remove_all(void)
{
	remove_chosen((struct choice){ 0 });
}
