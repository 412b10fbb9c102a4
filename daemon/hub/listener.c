#include "daemon/hub/listener.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "daemon/hub/connection.h"
#include "daemon/hub/journal.h"
#include "libattach/base/scope.h"

#define REST_US (100 * 1000)

int listener_inherited(void)
{
	return sd_listen_fds(true) >= 1 &&
			       sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, NULL, 0) > 0
		       ? SD_LISTEN_FDS_START
		       : -1;
}

static bool is_left_over(const struct sockaddr_un *address)
{
	AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct stat file;
	return lstat(address->sun_path, &file) == 0 && S_ISSOCK(file.st_mode) &&
	       connect(probe, address, sizeof(*address)) < 0 && errno == ECONNREFUSED;
}

// Returns 0 or an errno value.
static int bind_for_all(int fd, const char *path)
{
	struct sockaddr_un address = { AF_UNIX };
	if (!*path || strlen(path) >= sizeof(address.sun_path))
		return *path ? ENAMETOOLONG : ENOENT;
	memcpy(address.sun_path, path, strlen(path));
	if (is_left_over(&address))
		unlink(path);
	mode_t mask = umask(S_IXUSR | S_IXGRP | S_IXOTH);
	int error =
		bind(fd, &address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0 ? errno : 0;
	umask(mask);
	return error;
}

static int on_rested(sd_event_source *source, uint64_t now_us, void *context)
{
	return sd_event_source_set_enabled(((struct listener *)context)->io, SD_EVENT_ON);
}

// With no descriptor to spare, the connection stays in the queue and would wake us without pause.
static int on_connection(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct listener *listener = context;
	int client = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (client >= 0) {
		connection_create(listener->hub, client);
	} else if (errno != EAGAIN && errno != ECONNABORTED) {
		sd_event_source_set_enabled(listener->io, SD_EVENT_OFF);
		sd_event_source_set_time_relative(listener->rest, REST_US);
		sd_event_source_set_enabled(listener->rest, SD_EVENT_ONESHOT);
	}
	return 0;
}

bool listener_init(struct listener *listener, struct hub *hub, int inherited, const char *path)
{
	*listener = (struct listener){ hub, inherited };
	int error = 0;
	if (inherited < 0) {
		listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
		error = bind_for_all(listener->fd, path);
		listener->path = error ? NULL : path;
	}
	fcntl(listener->fd, F_SETFL, O_NONBLOCK);
	if (!error)
		error = -sd_event_add_io(hub->event, &listener->io, listener->fd, EPOLLIN,
					 on_connection, listener);
	if (!error)
		error = -sd_event_add_time(hub->event, &listener->rest, CLOCK_MONOTONIC, UINT64_MAX,
					   REST_US / 10, on_rested, listener);
	if (error)
		journal(LOG_ERR, NULL, "cannot listen on %s: %s; give another path with --socket",
			path, strerror(error));
	return !error;
}

void listener_deinit(struct listener *listener)
{
	sd_event_source_disable_unref(listener->io);
	sd_event_source_disable_unref(listener->rest);
	close_if_open(&listener->fd);
	if (listener->path)
		unlink(listener->path);
}
