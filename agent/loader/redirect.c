#include "agent/loader/redirect.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/base/lasting.h"
#include "agent/loader/lock.h"
#include "agent/wrap/dl_calls.h"
#include "proto/strings.h"

#define LINK_MAP_NAMES 56

// glibc's struct libname_list. A dependency is met by any library that has its name in that list.
struct alias {
	const char *name;
	struct alias *_Atomic next;
	int dont_free;
};

struct redirection {
	struct redirection *newer;
	struct tool *tool;
	const char *from, *to;
	void *handle; // Of `to`, if we have loaded it. It is the link map.
	struct alias alias;
};

static struct alias *_Atomic *place_of(const struct redirection *redirection)
{
	struct alias *_Atomic *place = (void *)((char *)redirection->handle + LINK_MAP_NAMES);
	while (*place && *place != &redirection->alias)
		place = &(*place)->next;
	return place;
}

static int load_under_old_name(struct redirection *redirection)
{
	const struct loader_guard *guard = &agent->courier.guard;
	if (!loader_guard_enter(guard, LOADER_PATIENCE_MS))
		return -EBUSY;
	int saved_errno = errno;
	redirection->handle = guard->libc->dlopen(redirection->to, RTLD_LAZY);
	errno = saved_errno;
	redirection->alias = (struct alias){ redirection->from, .dont_free = true };
	if (redirection->handle)
		*place_of(redirection) = &redirection->alias;
	loader_guard_leave(guard);
	return redirection->handle ? 0 : -ENOENT;
}

static bool is_directory(const char *name)
{
	return !*path_base_name(name);
}

int redirect_add(struct latt_tool *handle, const char *from, const char *to, unsigned flags)
{
	if (!from || !to || !*from || !*to || flags & ~(unsigned)LATT_REDIRECT_DEPENDENCIES ||
	    is_directory(from) != is_directory(to) || (flags && is_directory(from)))
		return -EINVAL;
	struct tool *tool;
	int result = loader_lock_for(handle, &tool);
	if (result)
		return result;
	struct redirection *added = lasting_allocate(sizeof(*added));
	if (added)
		*added = (struct redirection){ NULL, tool, lasting_text(from), lasting_text(to) };
	if (!added || !added->from || !added->to)
		result = -ENOMEM;
	else if (flags)
		result = agent_on_control_thread() ? load_under_old_name(added) : -EPERM;
	if (result) {
		lasting_release(added, sizeof(*added));
	} else {
		struct redirection **last = &agent->redirections;
		while (*last)
			last = &(*last)->newer;
		*last = added;
		dl_calls_follow();
	}
	loader_unlock();
	return result;
}

// NULL if it does not apply.
static const char *apply(const struct redirection *redirection, const char *name)
{
	const char *from = redirection->from, *to = redirection->to;
	if (!is_directory(from))
		return strcmp(name, from) == 0 || strcmp(path_base_name(name), from) == 0 ? to
											  : NULL;
	char path[PATH_MAX];
	const char *rest = has_prefix(name, from) ? name + strlen(from) : NULL;
	if (!rest || strlen(to) + strlen(rest) >= sizeof(path))
		return NULL;
	memcpy(path, to, strlen(to) + 1);
	memcpy(path + strlen(to), rest, strlen(rest) + 1);
	return lasting_text(path);
}

const char *redirect_apply(const char *name)
{
	FOR_EACH_TOOL_IN_ORDER (tool) {
		const char *changed = NULL;
		for (const struct redirection *each = agent->redirections; each && !changed;
		     each = each->newer)
			if (each->tool == tool && tool_is_live(tool))
				changed = apply(each, name);
		name = changed ? changed : name;
	}
	return name;
}

void redirect_undo(const struct tool *tool)
{
	for (struct redirection **place = &agent->redirections, *each; (each = *place);) {
		if (each->tool != tool) {
			place = &each->newer;
			continue;
		}
		*place = each->newer;
		if (each->handle) {
			*place_of(each) = each->alias.next;
			if (!agent->exiting)
				agent->courier.guard.libc->dlclose(each->handle);
		}
		lasting_release(each, sizeof(*each));
	}
}
