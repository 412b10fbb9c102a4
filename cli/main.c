#include <fcntl.h>
#include <lateattach/lateattach.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/launch.h"
#include "cli/nodes/node.h"
#include "cli/options.h"
#include "cli/perform.h"

static enum exit_status close_stdout(void)
{
	return output_close(&(struct output){ stdout }, EXIT_DONE);
}

static enum exit_status print_help(const struct verb *verb)
{
	options_print_help(stdout, verb);
	return close_stdout();
}

static bool is_help(const char *word)
{
	return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

// If a standard descriptor were free, the target's memory could be opened there, and printed into.
static bool occupy_standard_descriptors(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_RDONLY | O_CLOEXEC) != fd)
			return false;
	return true;
}

// A watch can need a descriptor for each thread, and several for each process of a tree.
static void allow_many_descriptors(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

// `lateattach --socket PATH VERB` and `lateattach --daemon VERB` suit a shell alias.
static int find_verb(int argc, char **argv)
{
	if (strcmp(argv[1], "--socket") == 0 && argc > 3)
		return 3;
	bool is_one_word =
		strcmp(argv[1], "--daemon") == 0 || strstr(argv[1], "--socket=") == argv[1];
	return is_one_word && argc > 2 ? 2 : 1;
}

int main(int argc, char **argv)
{
	if (!occupy_standard_descriptors())
		return EXIT_FAILED;
	launch_note_inheritance();
	allow_many_descriptors();
	// A write that fails is reported, after a proper detach.
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	if (argc < 2)
		return FAIL(EXIT_USAGE, "no command was given; see lateattach --help");
	if (argc == 3 && strcmp(argv[1], "node") == 0)
		return node_run(argv[2]);
	int at = find_verb(argc, argv);
	char *word = argv[at];
	if (strcmp(word, "--version") == 0) {
		printf("lateattach %s\n", latt_version());
		return close_stdout();
	}
	const char *name = is_help(word) ? argv[at + 1] : word;
	if (!name) {
		verb_print_all(stdout);
		return close_stdout();
	}
	const struct verb *verb = verb_find(name);
	if (!verb && *name == '-')
		return FAIL(EXIT_USAGE, "the command must come before %s; see lateattach --help",
			    name);
	if (!verb)
		return FAIL(EXIT_USAGE, "'%s' is not a command; see lateattach --help", name);
	if (is_help(word))
		return print_help(verb);

	// What came before the verb becomes its first option.
	memmove(argv + 2, argv + 1, (size_t)(at - 1) * sizeof(*argv));
	argv[1] = word;
	struct command command;
	enum exit_status status = command_parse(verb, argc - 1, argv + 1, &command);
	if (!status)
		status = command.given & OPTION_HELP ? print_help(verb) : perform(&command);
	command_deinit(&command);
	return status;
}
