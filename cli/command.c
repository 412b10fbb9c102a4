#include "cli/command.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli/options.h"
#include "cli/trace/format.h"
#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "profile/formats.h"
#include "proto/macros.h"

// The option that stands for a process id, if one was given.
static const char *selector_of(const struct command *command)
{
	static const char *const names[] = { "name", "cgroup", "container", "job" };
	FOR_EACH (name, names, ARRAY_SIZE(names))
		if (json_member(command->selection, *name))
			return *name;
	return NULL;
}

// An expression may be a number too, so the last word is left for an operand that is required.
static bool is_more_pids(const struct command *command, char *const *words)
{
	return *words && **words && !(*words)[strspn(*words, "0123456789,")] &&
	       (words[1] || !command->verb->required_operand);
}

static enum exit_status parse_pids(struct command *command, char ***words)
{
	const char *selector = selector_of(command);
	if (selector && (command->given & OPTION_PID || is_more_pids(command, *words)))
		return FAIL(EXIT_USAGE, "--%s stands for the process id; give only one of them",
			    selector);
	if (!selector && !(command->given & OPTION_PID) && **words &&
	    options_add_pids(command, *(*words)++))
		return EXIT_USAGE;
	while (is_more_pids(command, *words))
		if (options_add_pids(command, *(*words)++))
			return EXIT_USAGE;

	struct json_object *pids = json_member(command->selection, "pids");
	bool tree = command->given & OPTION_TREE;
	bool follows_tree = command->verb->follows_tree;
	if (json_count(pids) == 1)
		json_add(command->request, "pid",
			 json_object_get(json_object_array_get_idx(pids, 0)));
	if (tree)
		json_add(command->selection, "tree", json_object_new_boolean(true));
	if (tree && follows_tree)
		json_add(command->request, "tree", json_object_new_boolean(true));
	command->many =
		json_count(pids) > 1 || command->given & OPTION_SELECT || (tree && !follows_tree);
	return EXIT_DONE;
}

static enum exit_status parse_operands(struct command *command, char **words)
{
	const struct verb *verb = command->verb;
	if (verb->options & OPTION_FILES && *words) {
		command->files = words;
		return EXIT_DONE;
	}
	bool takes_pid = verb->options & OPTION_PID;
	if (takes_pid && parse_pids(command, &words))
		return EXIT_USAGE;
	static const struct option_spec id = { "id", .what = "a stream's id; see lateattach list" };
	if (verb->takes_id && *words && option_set_number(command, &id, *words++))
		return EXIT_USAGE;
	const char *missing = verb->required_operand;
	if (verb->operand && *words) {
		json_add(command->request, verb->operand, json_object_new_string(*words++));
		missing = NULL;
	}
	bool needs_pid = !verb->pid_is_optional || (command->many && !verb->act);
	if (takes_pid && needs_pid && !selector_of(command) &&
	    !json_member(command->selection, "pids"))
		missing = "a process id, or a selection such as --name";
	if (verb->takes_id && !json_member(command->request, "id"))
		missing = "a stream's id";
	if (missing)
		return FAIL(EXIT_USAGE, "%s needs %s; usage: lateattach %s %s", verb->name, missing,
			    verb->name, verb->usage);
	if (*words && (verb->options & OPTION_TOOL))
		return FAIL(EXIT_USAGE, "'%s' is one argument too many; did you mean --tool %s?",
			    *words, *words);
	if (*words)
		return FAIL(EXIT_USAGE, "'%s' is one argument too many; usage: lateattach %s %s",
			    *words, verb->name, verb->usage);
	return EXIT_DONE;
}

// Returns how many words come before `-- CMD`.
static int split_off_launch(struct command *command, int argc, char **argv)
{
	for (int i = 1; i < argc && command->verb->options & OPTION_COMMAND; i++) {
		if (strcmp(argv[i], "--") == 0) {
			argv[i] = NULL;
			command->launch = argv + i + 1;
			return i;
		}
	}
	return argc;
}

static enum exit_status check_launch(const struct command *command, char **operands)
{
	const struct verb *verb = command->verb;
	if (command->launch && *command->launch && command->given & (OPTION_PID | OPTION_SELECT))
		return FAIL(EXIT_USAGE,
			    "a command is started on this host, and stands for the process; "
			    "leave out -p, selections and --launcher");
	if (!command->launch || !*command->launch || *operands)
		return FAIL(EXIT_USAGE,
			    "%s needs a command, and all of it after --; as in lateattach %s "
			    "OPTION... -- ls -l",
			    verb->name, verb->name);
	if (command->given & (OPTION_SOCKET | OPTION_DAEMON | OPTION_PERSIST | OPTION_KEEP))
		return FAIL(EXIT_USAGE,
			    "a command runs with this client alone; leave out --socket, "
			    "--daemon, --persist and --keep");
	return EXIT_DONE;
}

// Returns whether the gpu tool is among those asked for.
static bool have_gpu_tool_wait(struct command *command)
{
	bool found = false;
	FOR_EACH_JSON (tool, json_member(command->request, "tools")) {
		const char *spec = json_object_get_string(tool);
		if (strncmp(spec, "gpu", 3) != 0 || (spec[3] && spec[3] != ':'))
			continue;
		found = true;
		AUTO_FREE char *longer = text_format("%s%cwait", spec, spec[3] ? ',' : ':');
		if (!strstr(spec, "wait"))
			json_object_set_string(tool, longer);
	}
	return found;
}

static enum exit_status choose_trace_format(struct command *command)
{
	uint32_t given = command->given;
	if (command->output_path && !(given & (OPTION_JSON | OPTION_FORMAT)))
		command->trace_format = trace_format_for_name(command->output_path);
	const struct trace_format *format = command->trace_format;
	if (!format || !format->is_binary)
		return EXIT_DONE;
	if (!command->output_path)
		return FAIL(EXIT_USAGE, "%s cannot go to standard output; name a place with -o",
			    format->name);
	if (given & OPTION_PERSIST || (given & OPTION_KEEP && !command->duration_ms))
		return FAIL(EXIT_USAGE,
			    "this returns at once, with no events to write as %s; give -o to the "
			    "command that reads them",
			    format->name);
	return EXIT_DONE;
}

// Text under such a name would be found out only when the recording is over.
static enum exit_status check_output_name(const struct command *command)
{
	static const char *const foreign[] = {
		".svg", ".png", ".pdf", ".csv", ".xml",	 ".gz",
		".xz",	".zst", ".zip", ".pb",	".prof", ".perfetto"
	};
	const char *path = command->output_path;
	if (!path || command->given & (OPTION_JSON | OPTION_FORMAT) || command->trace_format ||
	    (command->verb->options & OPTION_PROFILES && profile_format_of_path(path)))
		return EXIT_DONE;
	const struct trace_format *trace = trace_format_for_name(path);
	bool is_other = profile_format_of_path(path) || (trace && trace->is_binary);
	FOR_EACH (extension, foreign, ARRAY_SIZE(foreign))
		is_other |= strcasecmp(strrchr(path, '.') ?: "", *extension) == 0;
	if (!is_other)
		return EXIT_DONE;
	uint32_t options = command->verb->options;
	return FAIL(EXIT_USAGE,
		    "%s cannot write what the name %s stands for; end it in %s%s.json or .txt, or "
		    "give --format",
		    command->verb->name, path,
		    options & OPTION_PROFILES ? ".html, .pb.gz, .folded, " : "",
		    options & OPTION_TRACES ? ".ctf, .pftrace, .jsonl, " : "");
}

enum exit_status command_parse(const struct verb *verb, int argc, char **argv, struct command *ret)
{
	*ret = (struct command){ verb, json_object_new_object(), .own = json_object_new_object(),
				 .selection = json_object_new_object() };
	ret->start_ns = clock_now_ns();
	ret->argc = argc;
	ret->argv = argv;
	enum exit_status status = options_parse(ret, split_off_launch(ret, argc, argv), argv);
	if (status || (ret->given & OPTION_HELP))
		return status;
	if ((ret->given & OPTION_PERSIST) && (ret->given & (OPTION_KEEP | OPTION_DURATION)))
		return FAIL(EXIT_USAGE,
			    "--persist lasts until `lateattach end`; leave out --keep and -d");
	if ((ret->given & OPTION_LABEL) &&
	    (ret->given & OPTION_PERSIST || (ret->given & OPTION_KEEP && !ret->duration_ms)))
		return FAIL(EXIT_USAGE, "this returns at once, with nothing to label; give --label "
					"to the command that records");
	if ((ret->given & OPTION_FOLLOW) && (ret->given & (OPTION_KEEP | OPTION_PERSIST)))
		return FAIL(EXIT_USAGE,
			    "--follow needs this client; leave out --keep and --persist");
	// A command that has yet to start may well load its runtime later.
	if ((ret->launch || ret->given & OPTION_WAIT) && !have_gpu_tool_wait(ret) &&
	    ret->given & OPTION_WAIT)
		return FAIL(EXIT_USAGE, "--wait is for the gpu tool; add --tool gpu");
	if ((verb->options & OPTION_TRACES && choose_trace_format(ret)) || check_output_name(ret))
		return EXIT_USAGE;
	if (ret->output_path && !(ret->given & (OPTION_JSON | OPTION_FORMAT)))
		ret->json = options_path_is_json(ret->output_path);
	if (!ret->output_path && strcmp(ret->format ?: "", "pprof") == 0 &&
	    isatty(ret->launch ? STDERR_FILENO : STDOUT_FILENO))
		return FAIL(EXIT_USAGE, "pprof is not for a terminal; name a file with -o");
	bool launches =
		ret->launch || (verb->options & (OPTION_COMMAND | OPTION_PID)) == OPTION_COMMAND;
	status = launches ? check_launch(ret, argv + optind) : parse_operands(ret, argv + optind);
	return status || !verb->check ? status : verb->check(ret);
}

void command_deinit(struct command *command)
{
	json_object_put(command->request);
	json_object_put(command->own);
	json_object_put(command->selection);
}

void command_tell_front(struct json_object *result)
{
	json_print(result, stdout);
	fflush(stdout);
}

bool command_is_for_daemon(const struct command *command)
{
	return (command->given & (OPTION_SOCKET | OPTION_DAEMON | OPTION_PERSIST)) ||
	       !(command->verb->options & (OPTION_PID | OPTION_COMMAND));
}

int64_t command_timeout_ms(const struct command *command)
{
	int64_t timeout_ms = json_member_int(command->request, "timeout_ms");
	return timeout_ms ? timeout_ms : DEFAULT_TIMEOUT_MS;
}
