// Each look at a process compares what the rules want with the stream that it has, and takes one
// step: start it, or end it. The outcome brings another look. So a first start, a reload, an exec
// and a restart of the daemon are all one case.
#include "daemon/rules/rules.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/hub/journal.h"
#include "daemon/hub/streams.h"
#include "daemon/rules/attempts.h"
#include "daemon/rules/discovery.h"
#include "daemon/rules/parse.h"
#include "daemon/rules/wish.h"
#include "daemon/service/reply.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "proto/hash.h"
#include "proto/macros.h"

#define MAX_OPENING 4 // For each user. The others wait their turn.

struct rules {
	struct hub *hub;
	const char *directory;
	struct rule_set set;
	bool is_partial;	     // There were bad files, and no old rules to stay with.
	uint64_t readings;	     // How often the set has been replaced.
	struct discovery *discovery; // NULL while there is nothing to look for.
	struct attempts attempts;
};

// One look at one process.
struct look {
	struct rules *rules;
	pid_t pid;
	struct proc_entry subject;
	struct wish wish;
	uint64_t occasion; // This program in this process, under this reading of the rules.
};

// 0 stands for any process.
static struct hub_stream *find_stream(const struct hub *hub, pid_t pid)
{
	struct hub_stream *stream;
	TAILQ_FOREACH (stream, &hub->streams, link)
		if (stream->rule && (!pid || stream->pid == pid))
			break;
	return stream;
}

static void suggest(void *context, pid_t pid)
{
	struct rules *rules = context;
	if (rules->discovery)
		discovery_suggest(rules->discovery, pid);
}

// The target's own, and CAP_SYS_PTRACE to get past Yama. Capabilities in another user namespace
// count for nothing in ours.
static bool take_identity(struct look *look, struct identity *ret)
{
	if (!identity_from_status(proc_entry_status(&look->subject), ret))
		return false;
	if (!file_is_same(look->subject.directory, "ns/user", AT_FDCWD, "/proc/self/ns/user"))
		ret->capabilities = 0;
	ret->capabilities |= 1ULL << CAP_SYS_PTRACE;
	ret->for_rule = true;
	return true;
}

// The kernel gives a non-dumpable process's files in /proc to root.
static bool is_closed_to(const struct look *look, const struct identity *identity)
{
	struct stat memory;
	return fstatat(look->subject.directory, "mem", &memory, 0) == 0 &&
	       memory.st_uid != identity->uids[1] &&
	       !(identity->capabilities >> CAP_DAC_OVERRIDE & 1);
}

// Returns a failure, or NULL. A tool's file may have changed hands since the rules were read.
static struct json_object *find_obstacle(const struct look *look, const struct identity *identity,
					 size_t streams_of_user)
{
	if (is_closed_to(look, identity))
		return reply_failure(LATT_ERROR_PERMISSION,
				     "process %d is non-dumpable, as after a change of its ids, "
				     "and a rule has only its rights; "
				     "start it as its user, or attach as root",
				     look->pid);
	if (streams_of_user >= look->rules->hub->quotas.targets)
		return reply_named_failure(SERVICE_OVER_QUOTA,
					   "rules hold %zu processes of the user of process %d, "
					   "which is the limit; raise --max-targets",
					   streams_of_user, look->pid);
	struct rule_fault fault;
	FOR_EACH (rule, look->wish.rules, look->wish.count)
		if (!rule_check_tools(*rule, &fault))
			return reply_failure(LATT_ERROR_PERMISSION, "%s", fault.text);
	return NULL;
}

static void start(struct look *look)
{
	struct rules *rules = look->rules;
	uid_t user = proc_entry_user(&look->subject);
	uint64_t what = hash_bytes(hash_word(look->occasion, user), look->wish.name,
				   strlen(look->wish.name));
	if (!attempts_allow(&rules->attempts, look->pid, what))
		return;
	size_t held = 0, opening = 0;
	struct hub_stream *stream;
	TAILQ_FOREACH (stream, &rules->hub->streams, link) {
		held += stream->rule && stream->owner.uids[1] == user;
		opening += stream->rule && stream->owner.uids[1] == user && !stream->open;
	}
	if (opening >= MAX_OPENING) {
		suggest(rules, look->pid);
		return;
	}
	struct identity identity;
	if (!attempts_note(&rules->attempts, look->pid, what) || !take_identity(look, &identity))
		return;
	json_add(look->wish.parameters, "persist", json_object_new_boolean(true));
	struct order order = { .method = method_find("Attach"),
			       .parameters = look->wish.parameters,
			       .rule = look->wish.name };
	AUTO_JSON struct json_object *failure = find_obstacle(look, &identity, held);
	if (!failure)
		failure = streams_start(rules->hub, &order, &identity);
	identity_deinit(&identity);
	if (failure)
		orders_journal(&order, failure);
	else
		find_stream(rules->hub, look->pid)->chosen_on = look->occasion;
}

// Programs switch their user and name to and fro, and their tools are not to come and go with that.
// So once a stream has been chosen, only a wish for more replaces it.
static void review(struct look *look, struct hub_stream *stream)
{
	struct rules *rules = look->rules;
	enum wish_fit fit = wish_compare(&look->wish, stream->parameters);
	if (fit == WISH_SAME) {
		stream->chosen_on = look->occasion;
		streams_rename_rule(rules->hub, stream, look->wish.name);
		return;
	}
	uint64_t what = hash_word(look->occasion, (uint64_t)stream->id);
	if (!stream->open || rules->is_partial ||
	    (stream->chosen_on == look->occasion && fit != WISH_MORE) ||
	    !attempts_allow(&rules->attempts, look->pid, what) ||
	    !attempts_note(&rules->attempts, look->pid, what))
		return;
	journal(LOG_INFO, &(struct journal_fields){ .target = look->pid, .rule = stream->rule },
		"ending the tools of rule %s in process %d: the rules now ask for %s", stream->rule,
		look->pid, look->wish.count ? "others" : "none");
	streams_end(stream);
}

// The hub, its workers and the broker all run one file. The name covers those of another install,
// and those of a version that has been replaced since.
static bool may_be_chosen(struct proc_entry *subject)
{
	return subject->executable && strcmp(proc_entry_program(subject), "lateattachd") != 0 &&
	       !file_is_same(subject->directory, "exe", AT_FDCWD, "/proc/self/exe");
}

static void look_at(void *context, pid_t pid)
{
	struct rules *rules = context;
	struct look look = { rules, pid };
	if (!proc_entry_init(&look.subject, pid))
		return;
	struct hub_stream *stream = find_stream(rules->hub, pid);
	if (may_be_chosen(&look.subject) &&
	    wish_init(&look.wish, &rules->set, &look.subject, pid) && (stream || look.wish.count)) {
		look.occasion = hash_word(proc_entry_incarnation(&look.subject), rules->readings);
		if (stream)
			review(&look, stream);
		else
			start(&look);
	}
	wish_deinit(&look.wish);
	proc_entry_deinit(&look.subject);
}

static void on_birth(void *context, pid_t pid)
{
	attempts_forget(&((struct rules *)context)->attempts, pid);
}

// With no rule, and no stream left of one, nothing of this may wake the daemon.
static void rest_if_done(struct rules *rules)
{
	if (rules->set.count || find_stream(rules->hub, 0))
		return;
	discovery_destroy(rules->discovery);
	rules->discovery = NULL;
	attempts_forget_all(&rules->attempts);
}

static void look_at_all(struct rules *rules)
{
	rest_if_done(rules);
	if (rules->discovery) {
		discovery_sweep(rules->discovery);
	} else if (rules->set.count || find_stream(rules->hub, 0)) {
		rules->discovery = discovery_create(
			rules->hub->event, (struct discovery_listener){ on_birth, look_at, rules });
		if (!rules->discovery)
			journal(LOG_ERR, NULL,
				"cannot look for processes (%s); reload to try again",
				strerror(errno));
		else if (discovery_deafness(rules->discovery))
			journal(LOG_NOTICE, NULL,
				"the kernel does not tell us of new processes (%s), so rules look "
				"for them about once a second",
				strerror(discovery_deafness(rules->discovery)));
	}
}

static void complain(const char *message)
{
	journal(LOG_ERR, NULL, "%s", message);
}

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

static void take_set(struct rules *rules, struct rule_set set)
{
	rule_set_deinit(&rules->set);
	rules->set = set;
	rules->readings++;
	attempts_forget_all(&rules->attempts);
	look_at_all(rules);
	if (rules->directory)
		journal(LOG_INFO, NULL, "read %zu rule%s from %s", set.count, plural(set.count),
			rules->directory);
}

bool rules_start(struct hub *hub, const char *directory)
{
	struct rules *rules = hub->rules = calloc(1, sizeof(*rules));
	if (!rules || !attempts_init(&rules->attempts, hub->event, suggest, rules)) {
		journal(LOG_ERR, NULL, "out of memory");
		return false;
	}
	rules->hub = hub;
	rules->directory = directory;
	struct rule_set set = { 0 };
	rules->is_partial = directory && rule_set_load(directory, complain, &set);
	if (rules->is_partial)
		journal(LOG_WARNING, NULL,
			"going on with the good rules; tools that are in stay in until all are "
			"good");
	take_set(rules, set);
	return true;
}

void rules_stop(struct hub *hub)
{
	struct rules *rules = hub->rules;
	hub->rules = NULL;
	if (!rules)
		return;
	discovery_destroy(rules->discovery);
	attempts_deinit(&rules->attempts);
	rule_set_deinit(&rules->set);
	free(rules);
}

void rules_reload(struct hub *hub)
{
	struct rules *rules = hub->rules;
	struct rule_set set;
	if (!rules->directory) {
		journal(LOG_NOTICE, NULL, "there are no rules to read; name them with --rules");
	} else if (rule_set_load(rules->directory, complain, &set)) {
		rule_set_deinit(&set);
		journal(LOG_WARNING, NULL, "the old rules stay; mend that, and reload again");
	} else {
		rules->is_partial = false;
		take_set(rules, set);
	}
}

bool rules_check(const char *directory, bool must_exist)
{
	if (must_exist && access(directory, F_OK) < 0) {
		journal(LOG_ERR, NULL, "%s: %s", directory, strerror(errno));
		return false;
	}
	struct rule_set set;
	size_t bad = rule_set_load(directory, complain, &set);
	FOR_EACH (rule, set.rules, set.count)
		rule_print(rule, stdout);
	if (!bad)
		printf("%s: %zu rule%s, no faults\n", directory, set.count, plural(set.count));
	rule_set_deinit(&set);
	return !bad;
}

void rules_take_change(struct hub *hub, pid_t pid)
{
	if (!hub->rules)
		return;
	suggest(hub->rules, pid);
	rest_if_done(hub->rules);
}

// A stream cannot be restored if its worker died before the tools were in.
void rules_take_failure(const struct order *order, const char *error)
{
	struct hub *hub = order->worker->hub;
	bool may_pass = order->restore || strcmp(error, reply_error_name(LATT_ERROR_BUSY)) == 0 ||
			strcmp(error, reply_error_name(LATT_ERROR_TIMEOUT)) == 0;
	if (hub->rules && may_pass)
		attempts_retry_later(&hub->rules->attempts, order->worker->target);
}
