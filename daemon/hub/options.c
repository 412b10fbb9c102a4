#include "daemon/hub/options.h"

#include <getopt.h>
#include <lateattach/lateattach.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/hub/journal.h"
#include "proto/varlink.h"

#define EXIT_USAGE 2
#define RULES_SUBDIRECTORY "lateattach/rules.d"
#define DEFAULT_CONNECTIONS 512
#define DEFAULT_TARGETS 128
#define DEFAULT_PERSISTENT 128
#define DEFAULT_WATCHES 32

static void print_help(void)
{
	printf("Usage: lateattachd [OPTION...]\n\n"
	       "Serve all that lateattach does on a Varlink socket, in the foreground. A caller\n"
	       "reaches only the processes that it could trace itself.\n\n"
	       "Options:\n"
	       "      --socket PATH        listen there; the default is lateattach/io.lateattach\n"
	       "                           in /run or, for an ordinary user, $XDG_RUNTIME_DIR\n"
	       "      --state DIRECTORY    for what outlives a restart (default: PATH.state)\n"
	       "      --rules DIRECTORY    which tools go in which processes; without --socket,\n"
	       "                           the default is lateattach/rules.d in /etc or, for an\n"
	       "                           ordinary user, ~/.config. SIGHUP reads them again\n"
	       "      --check              only check the rules, and name each fault\n"
	       "      --max-connections N  for each user (default %d)\n"
	       "      --max-targets N      processes that each user works on at once (%d)\n"
	       "      --max-persistent N   persistent attachments and watches of each (%d)\n"
	       "      --max-watches N      kernel watches of each who lacks BPF rights (%d)\n"
	       "      --version            show the version\n"
	       "  -h, --help               show this\n\n"
	       "Examples:\n"
	       "  lateattachd --check --rules ./rules.d\n"
	       "  lateattachd --socket ./socket --max-targets 32\n",
	       DEFAULT_CONNECTIONS, DEFAULT_TARGETS, DEFAULT_PERSISTENT, DEFAULT_WATCHES);
}

static int set_count(const char *text, size_t *ret)
{
	char *end;
	long count = strtol(text, &end, 10);
	*ret = (size_t)count;
	if (end != text && !*end && count > 0)
		return OPTIONS_GO_ON;
	journal(LOG_ERR, NULL, "'%s' is not a limit; give a number above 0", text);
	return EXIT_USAGE;
}

static int set_path(const char *text, char **ret)
{
	free(*ret);
	*ret = strdup(text);
	return *ret ? OPTIONS_GO_ON : EXIT_FAILURE;
}

static int apply(struct options *options, int found, const char *word)
{
	switch (found) {
	case 's':
		options->socket_given = true;
		return set_path(optarg, &options->socket);
	case 'S':
		return set_path(optarg, &options->state);
	case 'r':
		options->rules_given = true;
		return set_path(optarg, &options->rules);
	case 'C':
		options->check = true;
		return OPTIONS_GO_ON;
	case 'c':
		return set_count(optarg, &options->quotas.connections);
	case 't':
		return set_count(optarg, &options->quotas.targets);
	case 'p':
		return set_count(optarg, &options->quotas.persistent);
	case 'w':
		return set_count(optarg, &options->quotas.watches);
	case 'V':
		printf("lateattachd %s\n", latt_version());
		return EXIT_SUCCESS;
	case 'h':
		print_help();
		return EXIT_SUCCESS;
	default:
		journal(LOG_ERR, NULL, "%s %s; see lateattachd --help",
			found == ':' ? "a value must follow" : "there is no option", word);
		return EXIT_USAGE;
	}
}

static char *default_rules(void)
{
	const char *config = geteuid() ? getenv("XDG_CONFIG_HOME") : "/etc", *home = getenv("HOME");
	char *path;
	int length = config && *config == '/' ? asprintf(&path, "%s/" RULES_SUBDIRECTORY, config)
		     : home ? asprintf(&path, "%s/.config/" RULES_SUBDIRECTORY, home)
			    : -1;
	return length < 0 ? NULL : path;
}

static int fill_in_paths(struct options *options)
{
	// A daemon on another socket must not compete with the usual one for its processes.
	if (!options->rules && !options->socket_given)
		options->rules = default_rules();
	if (options->check && !options->rules) {
		journal(LOG_ERR, NULL, "there are no rules to check; name them with --rules");
		return EXIT_USAGE;
	}
	if (options->check)
		return OPTIONS_GO_ON;
	const char *runtime = geteuid() ? getenv("XDG_RUNTIME_DIR") : "/run";
	if (!options->socket && !runtime) {
		journal(LOG_ERR, NULL, "XDG_RUNTIME_DIR is not set; give a path with --socket");
		return EXIT_USAGE;
	}
	char *path;
	if (!options->socket && asprintf(&path, "%s/" VARLINK_SOCKET, runtime) >= 0)
		options->socket = path;
	if (options->socket && !options->state && asprintf(&path, "%s.state", options->socket) >= 0)
		options->state = path;
	return options->socket && options->state ? OPTIONS_GO_ON : EXIT_FAILURE;
}

int options_parse(int argc, char **argv, struct options *ret)
{
	static const struct option known[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "state", required_argument, NULL, 'S' },
		{ "rules", required_argument, NULL, 'r' },
		{ "check", no_argument, NULL, 'C' },
		{ "max-connections", required_argument, NULL, 'c' },
		{ "max-targets", required_argument, NULL, 't' },
		{ "max-persistent", required_argument, NULL, 'p' },
		{ "max-watches", required_argument, NULL, 'w' },
		{ "version", no_argument, NULL, 'V' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	*ret = (struct options){ .quotas = { DEFAULT_CONNECTIONS, DEFAULT_TARGETS,
					     DEFAULT_PERSISTENT, DEFAULT_WATCHES } };
	for (int found; (found = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
		int status = apply(ret, found, argv[optind - 1]);
		if (status != OPTIONS_GO_ON)
			return status;
	}
	return optind < argc ? apply(ret, '?', argv[optind]) : fill_in_paths(ret);
}

void options_deinit(struct options *options)
{
	free(options->socket);
	free(options->state);
	free(options->rules);
}
