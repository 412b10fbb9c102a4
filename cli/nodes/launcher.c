#include "cli/nodes/launcher.h"

#include <limits.h>
#include <poll.h>
#include <string.h>

#include "cli/nodes/hostlist.h"
#include "cli/nodes/roster.h"
#include "cli/stream.h"
#include "libattach/base/array.h"
#include "libattach/base/own_program.h"
#include "libattach/base/scope.h"
#include "proto/hosts.h"

#define MAX_LISTING ((size_t)16 << 20)
#define WAITS 3 // A node may have to sit out some of its own.

// Runs $0, or its namesake on PATH. A launcher's own complaint would not say which node lacks it.
#define FIND_AND_RUN                                        \
	"for p in \"$0\" \"$(command -v lateattach)\"; do " \
	"test -x \"$p\" && exec \"$p\" \"$@\"; done; "      \
	"echo \"" ROSTER_ABSENT "${SLURMD_NODENAME:-$(uname -n)}\""

struct words {
	size_t count;
	char **each; // NULL ends them, once they are run.
};

struct scheduler {
	const char *name, *program;
	const char *id_letters; // Of which its ids consist, before any ".STEP"; NULL for any.
	// The command that prints a line for the job: its id, its state and its nodes.
	void (*add_query)(struct words *words, const char *job);
	const char *running;	 // That state.
	const char *unreachable; // In that command's complaint, if the job may well be there.
	void (*add_launch)(struct words *words, const struct launcher *launcher);
};

static void add_owned(struct words *words, char *word)
{
	char **slot = ARRAY_APPEND(words->each, words->count);
	if (!slot)
		message_out_of_memory();
	*slot = word;
}

#define ADD(words, ...) add_owned(words, text_format(__VA_ARGS__))

static void add_each(struct words *words, const char *text)
{
	for (size_t length; (length = strcspn(text, " ")); text += length + (text[length] == ' '))
		ADD(words, "%.*s", (int)length, text);
}

static void run_words(struct words *words, struct child *ret)
{
	add_owned(words, NULL);
	child_start(words->each, ret);
	FOR_EACH (word, words->each, words->count)
		free(*word);
	free(words->each);
}

// An option whose value lists the hosts by name, or by their places among the job's nodes.
static void add_hosts(struct words *words, const char *option, const struct launcher *launcher,
		      bool by_name)
{
	if (json_count(launcher->hosts) == json_count(launcher->nodes))
		return;
	AUTO_BUFFER struct buffer list = { 0 };
	size_t taken = 0;
	FOR_EACH_JSON (node, launcher->nodes) {
		if (node != json_object_array_get_idx(launcher->hosts, taken))
			continue;
		AUTO_FREE char *item = by_name ? text_format(",%s", json_object_get_string(node))
					       : text_format(",%zu", node_index);
		buffer_append(&list, item, strlen(item));
		taken++;
	}
	if (list.failed || !list.data)
		message_out_of_memory();
	ADD(words, "%s=%s", option, list.data + 1);
}

// Slurm's commands take options from the environment, where a job's own shell has many.
static void add_clean_environment(struct words *words)
{
	static const char *const prefixes[] = { "SLURM_", "SRUN_", "SQUEUE_" };
	static const char *const kept[] = { "SLURM_CONF", "SLURM_JWT=", "SLURM_CLUSTERS=" };
	ADD(words, "env");
	for (char **variable = environ; *variable; variable++) {
		bool is_unset = false;
		FOR_EACH (prefix, prefixes, ARRAY_SIZE(prefixes))
			is_unset |= strncmp(*variable, *prefix, strlen(*prefix)) == 0;
		FOR_EACH (prefix, kept, ARRAY_SIZE(kept))
			is_unset &= strncmp(*variable, *prefix, strlen(*prefix)) != 0;
		if (is_unset)
			ADD(words, "-u%.*s", (int)strcspn(*variable, "="), *variable);
	}
}

static void add_squeue(struct words *words, const char *job)
{
	add_clean_environment(words);
	add_each(words, "squeue --noheader");
	ADD(words, "--format=%%A %%T %%N");
	ADD(words, "--jobs=%s", job);
}

// A node's failure must end neither the others' tasks nor the job, whatever the site's defaults.
static void add_srun(struct words *words, const struct launcher *launcher)
{
	add_clean_environment(words);
	add_each(words, "srun --overlap --job-name=lateattach --quiet --input=all --mpi=none "
			"--kill-on-bad-exit=0 --wait=0 --no-kill --export=ALL --chdir=/ "
			"--ntasks-per-node=1");
	ADD(words, "--jobid=%s", launcher->job);
	ADD(words, "--nodes=%zu", json_count(launcher->hosts));
	ADD(words, "--ntasks=%zu", json_count(launcher->hosts));
	add_hosts(words, "--nodelist", launcher, true);
}

static void add_flux_jobs(struct words *words, const char *job)
{
	add_each(words, "flux jobs --no-header");
	ADD(words, "--format={id.f58} {state} {nodelist}");
	ADD(words, "--");
	ADD(words, "%s", job);
}

static void add_flux_exec(struct words *words, const struct launcher *launcher)
{
	add_clean_environment(words);
	add_each(words, "flux exec --dir=/");
	ADD(words, "--jobid=%s", launcher->job);
	add_hosts(words, "--rank", launcher, false);
}

static const struct scheduler schedulers[] = {
	{ "Slurm", "srun", "0123456789_+", add_squeue, "RUNNING", "Unable to contact", add_srun },
	{ "Flux", "flux", NULL, add_flux_jobs, "RUN", "Connection refused", add_flux_exec },
};

// Returns the command's status, or -1 if it takes too long.
static int ask(struct words *words, int64_t patience_ms, struct buffer *out, struct buffer *errors)
{
	struct child child;
	run_words(words, &child);
	int64_t left_ms, deadline_ms = stream_now_ms() + patience_ms;
	while ((left_ms = deadline_ms - stream_now_ms()) > 0 &&
	       (child.output >= 0 || child.errors >= 0) && out->size + errors->size < MAX_LISTING) {
		struct pollfd fds[] = { { child.output, POLLIN }, { child.errors, POLLIN } };
		poll(fds, ARRAY_SIZE(fds), (int)LESSER(left_ms, INT_MAX));
		child_read(&child.output, out);
		child_read(&child.errors, errors);
	}
	int status = child_finish(&child, GREATER(left_ms, 0));
	return left_ms > 0 ? status : -1;
}

static const char *last_line(struct buffer *text)
{
	while (text->size && text->data[text->size - 1] == '\n')
		text->data[--text->size] = '\0';
	const char *end = text->size ? strrchr(text->data, '\n') : NULL;
	return end ? end + 1 : text->size ? text->data : "it lists no such job";
}

// An array's id lists all of its jobs, of which one has that id for its own.
static char *line_of(char *listing, const char *job)
{
	char *chosen = NULL;
	for (char *line; (line = strsep(&listing, "\n"));)
		if (*line && (!chosen || (strstr(line, job) == line && line[strlen(job)] == ' ')))
			chosen = line;
	return chosen;
}

static enum exit_status take_listing(const struct scheduler *scheduler, char *line,
				     struct launcher *launcher)
{
	const char *id = strsep(&line, " "), *state = strsep(&line, " ");
	if (state && strcmp(state, scheduler->running) != 0)
		return FAIL(EXIT_FAILED,
			    "%s can start nothing in job %s, whose state is %s; wait until it "
			    "runs, or give --launcher",
			    scheduler->name, id, state);
	launcher->nodes = line ? hostlist_expand(line, ROSTER_MAX_NODES) : NULL;
	if (!launcher->nodes)
		return FAIL(
			EXIT_FAILED,
			"%s does not name the nodes of job %s, or more than %d; give --launcher",
			scheduler->name, launcher->job, ROSTER_MAX_NODES);
	free(launcher->job);
	launcher->job = text_format("%s", id);
	launcher->name = scheduler->program;
	launcher->scheduler = scheduler;
	return EXIT_DONE;
}

static enum exit_status try_scheduler(const struct scheduler *scheduler, int64_t patience_ms,
				      struct launcher *launcher, char **excuse_ret)
{
	const char *id = launcher->job;
	size_t length = scheduler->id_letters ? strspn(id, scheduler->id_letters) : strlen(id);
	if (!length || (id[length] && id[length] != '.'))
		return EXIT_DONE;
	AUTO_FREE char *job = text_format("%.*s", (int)length, id);
	struct words words = { 0 };
	AUTO_BUFFER struct buffer out = { 0 }, errors = { 0 };
	scheduler->add_query(&words, job);
	int status = ask(&words, patience_ms, &out, &errors);
	char *line = status ? NULL : line_of(out.data, job);
	if (line)
		return take_listing(scheduler, line, launcher);
	if (status < 0 || (errors.size && strstr(errors.data, scheduler->unreachable)))
		return FAIL(EXIT_FAILED,
			    "cannot ask %s for the nodes of job %s: %s; raise --timeout, or give "
			    "--launcher none for this host alone",
			    scheduler->name, job,
			    status < 0 ? "it does not answer" : last_line(&errors));
	if (status != STATUS_NOT_FOUND && !*excuse_ret)
		*excuse_ret = text_format("%s does not know job %s (%s)", scheduler->name, job,
					  last_line(&errors));
	return EXIT_DONE;
}

static enum exit_status find_scheduler(const struct command *command, struct launcher *launcher)
{
	AUTO_FREE char *excuse = NULL;
	FOR_EACH (scheduler, schedulers, ARRAY_SIZE(schedulers)) {
		enum exit_status status =
			try_scheduler(scheduler, launcher_patience_ms(command), launcher, &excuse);
		if (status || launcher->name)
			return status;
	}
	if (excuse)
		message("%s, so only this host is searched", excuse);
	return EXIT_DONE;
}

static enum exit_status choose_hosts(const char *wanted, struct launcher *launcher)
{
	if (!launcher->scheduler) {
		if (wanted && !strchr(wanted, '*'))
			launcher->hosts = hostlist_expand(wanted, ROSTER_MAX_NODES);
		return EXIT_DONE;
	}
	launcher->hosts = json_object_new_array();
	FOR_EACH_JSON (node, launcher->nodes)
		if (!wanted || hosts_contain(wanted, json_object_get_string(node)))
			json_object_array_add(launcher->hosts, json_object_get(node));
	if (json_count(launcher->hosts))
		return EXIT_DONE;
	return FAIL(EXIT_FAILED, "job %s has no node among '%s'; its first is %s", launcher->job,
		    wanted, json_object_get_string(json_object_array_get_idx(launcher->nodes, 0)));
}

enum exit_status launcher_find(const struct command *command, struct launcher *ret)
{
	*ret = (struct launcher){ 0 };
	const char *job = json_member_text(command->selection, "job");
	const char *wanted = json_member_text(command->selection, "host");
	const char *name = command->launcher ?: job ? getenv("LATEATTACH_LAUNCHER") : NULL;
	// What is wrong with a selection is said where it is made.
	if (command->is_on_node || (wanted && !hosts_list_is_valid(wanted)) ||
	    (name && strcmp(name, "none") == 0))
		return EXIT_DONE;
	ret->job = job ? text_format("%s", job) : NULL;
	ret->name = name && *name ? name : NULL;
	enum exit_status status = !ret->name && job ? find_scheduler(command, ret) : EXIT_DONE;
	return status || !ret->name ? status : choose_hosts(wanted, ret);
}

void launcher_deinit(struct launcher *launcher)
{
	free(launcher->job);
	json_object_put(launcher->nodes);
	json_object_put(launcher->hosts);
}

int64_t launcher_patience_ms(const struct command *command)
{
	return WAITS * command_timeout_ms(command);
}

void launcher_start(const struct launcher *launcher, const char *order, struct child *ret)
{
	AUTO_FREE char *program = realpath(own_program(), NULL);
	struct words words = { 0 };
	if (launcher->scheduler) {
		launcher->scheduler->add_launch(&words, launcher);
		add_each(&words, "/bin/sh -c");
		ADD(&words, FIND_AND_RUN);
	} else {
		add_each(&words, "env");
		ADD(&words, "LATEATTACH_JOB=%s", launcher->job ?: "");
		add_each(&words, "/bin/sh -c");
		// A node may answer on either stream.
		ADD(&words, "exec 2>&1; %s \"$@\"", launcher->name);
		add_each(&words, "sh");
	}
	ADD(&words, "%s", program ?: "lateattach");
	add_each(&words, "node");
	ADD(&words, "%s", order);
	run_words(&words, ret);
}
