#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "daemon/hub/connection.h"
#include "daemon/hub/journal.h"
#include "daemon/hub/listener.h"
#include "daemon/hub/options.h"
#include "daemon/hub/saved.h"
#include "daemon/rules/rules.h"
#include "daemon/worker/worker.h"
#include "libattach/base/scope.h"

static int on_hang_up(sd_event_source *source, const struct signalfd_siginfo *info, void *hub)
{
	rules_reload(hub);
	return 0;
}

static bool hub_init(struct hub *hub, const struct options *options)
{
	*hub = (struct hub){ .quotas = options->quotas, .state_directory = -1 };
	TAILQ_INIT(&hub->streams);
	sigset_t handled;
	sigemptyset(&handled);
	sigaddset(&handled, SIGTERM);
	sigaddset(&handled, SIGINT);
	sigaddset(&handled, SIGHUP);
	sigaddset(&handled, SIGCHLD);
	sigprocmask(SIG_BLOCK, &handled, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	AUTO_FREE char *status = identity_read_status(getpid());
	bool ready = status && identity_from_status(status, &hub->identity) &&
		     sd_event_new(&hub->event) >= 0 && streams_init(hub) &&
		     sd_event_add_signal(hub->event, NULL, SIGTERM, NULL, NULL) >= 0 &&
		     sd_event_add_signal(hub->event, NULL, SIGINT, NULL, NULL) >= 0 &&
		     sd_event_add_signal(hub->event, NULL, SIGHUP, on_hang_up, hub) >= 0 &&
		     sd_event_set_watchdog(hub->event, true) >= 0;
	if (!ready)
		journal(LOG_ERR, NULL, "cannot start; check that /proc is mounted, and our limits");
	return ready;
}

// Persistent streams stay in the state directory, and their tools in their processes.
static void hub_deinit(struct hub *hub)
{
	rules_stop(hub);
	streams_deinit(hub);
	while (!LIST_EMPTY(&hub->workers)) {
		orders_abandon(LIST_FIRST(&hub->workers));
		worker_destroy(LIST_FIRST(&hub->workers));
	}
	while (!LIST_EMPTY(&hub->connections))
		connection_destroy(LIST_FIRST(&hub->connections));
	sd_event_unref(hub->event);
	close_if_open(&hub->state_directory);
	identity_deinit(&hub->identity);
}

static void make_directory_of(const char *path)
{
	AUTO_FREE char *directory = strndup(path, (size_t)(strrchr(path, '/') - path));
	if (directory)
		mkdir(directory, 0755);
}

static int serve(const struct options *options)
{
	struct hub hub;
	struct listener listener = { .fd = -1 };
	int inherited = listener_inherited(), status = EXIT_FAILURE;
	if (!options->socket_given)
		make_directory_of(options->socket);
	if (hub_init(&hub, options) && saved_open(&hub, options->state) &&
	    listener_init(&listener, &hub, inherited, options->socket) &&
	    rules_start(&hub, options->rules)) {
		streams_restore(&hub);
		journal(LOG_INFO, NULL, "listening on %s",
			inherited < 0 ? options->socket : "the socket from systemd");
		sd_notify(false, "READY=1");
		status = sd_event_loop(hub.event) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
		sd_notify(false, "STOPPING=1");
	}
	listener_deinit(&listener);
	hub_deinit(&hub);
	return status;
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "--worker") == 0)
		worker_main();
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return EXIT_FAILURE;
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	struct options options;
	int status = options_parse(argc, argv, &options);
	if (status == OPTIONS_GO_ON && options.check)
		status = rules_check(options.rules, options.rules_given) ? EXIT_SUCCESS
									 : EXIT_FAILURE;
	if (status == OPTIONS_GO_ON)
		status = serve(&options);
	options_deinit(&options);
	return status;
}
