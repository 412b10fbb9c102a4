#include "daemon/hub/peer.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>

#include "daemon/service/reply.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 // Linux 6.5
#endif

static bool read_groups(struct peer *peer, int socket)
{
	if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &peer->groups_size) == 0)
		return true;
	peer->groups = errno == ERANGE ? malloc(peer->groups_size) : NULL;
	return peer->groups &&
	       getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, peer->groups, &peer->groups_size) == 0;
}

bool peer_init(struct peer *peer, int socket)
{
	*peer = (struct peer){ .pidfd = -1 };
	socklen_t size = sizeof(peer->at_connect);
	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer->at_connect, &size) < 0)
		return false;
	size = sizeof(peer->pidfd);
	if (getsockopt(socket, SOL_SOCKET, SO_PEERPIDFD, &peer->pidfd, &size) < 0 &&
	    errno == ENOPROTOOPT)
		peer->pidfd = (int)syscall(SYS_pidfd_open, peer->at_connect.pid, 0);
	return read_groups(peer, socket);
}

void peer_deinit(struct peer *peer)
{
	close_if_open(&peer->pidfd);
	free(peer->groups);
}

bool peer_has_exited(int pidfd)
{
	return pidfd < 0 || poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, 0) != 0;
}

static bool shares_with_us(pid_t pid, const char *name)
{
	char theirs[48], ours[48];
	snprintf(theirs, sizeof(theirs), "/proc/%d/%s", pid, name);
	snprintf(ours, sizeof(ours), "/proc/self/%s", name);
	return file_is_same(AT_FDCWD, theirs, AT_FDCWD, ours);
}

// A label that is ours confines the worker just as it does the peer.
static bool is_confined(pid_t pid)
{
	char theirs[256] = "", ours[256] = "";
	file_read_at(AT_FDCWD, theirs, sizeof(theirs), "/proc/%d/attr/current", pid);
	file_read_at(AT_FDCWD, ours, sizeof(ours), "/proc/self/attr/current");
	return strcmp(theirs, ours) != 0 && strncmp(theirs, "unconfined\n", sizeof(theirs)) != 0 &&
	       !strstr(theirs, ":unconfined_t:");
}

// The first process has the filters that all here have, as in a container.
static bool is_filtered(const char *status)
{
	int64_t count = file_field_number(status, "Seccomp_filters", 10,
					  file_field_number(status, "Seccomp", 10, 0));
	AUTO_FREE char *first = count ? identity_read_status(1) : NULL;
	return count > (first ? file_field_number(first, "Seccomp_filters", 10, 0) : 0);
}

// Why its own ptrace might be held to rules that a worker would escape; or NULL.
static const char *find_confinement(pid_t pid, const char *status)
{
	if (!shares_with_us(pid, "ns/user") || !shares_with_us(pid, "ns/pid"))
		return "are in another user or PID namespace than the daemon, as in a container";
	if (!shares_with_us(pid, "root"))
		return "have another root directory than the daemon";
	if (is_confined(pid))
		return "are confined by a security module";
	return is_filtered(status) ? "are under a seccomp filter" : NULL;
}

static struct json_object *refuse(const char *why)
{
	return reply_failure(LATT_ERROR_PERMISSION,
			     "you %s, so the daemon cannot act for you; run lateattach without it",
			     why);
}

static bool is_beyond(const struct identity *identity, const struct identity *ours)
{
	bool same_ids = memcmp(identity->uids, ours->uids, sizeof(ours->uids)) == 0 &&
			memcmp(identity->gids, ours->gids, sizeof(ours->gids)) == 0;
	return !same_ids &&
	       !(ours->capabilities >> CAP_SETUID & ours->capabilities >> CAP_SETGID & 1);
}

static bool is_as_at_connect(const struct peer *peer, const struct identity *now)
{
	return now->uids[1] == peer->at_connect.uid && now->gids[1] == peer->at_connect.gid &&
	       now->group_count * sizeof(gid_t) == peer->groups_size &&
	       (!peer->groups || memcmp(now->groups, peer->groups, peer->groups_size) == 0);
}

// A peer can leave its socket with a child, and itself run a setuid program or one with file
// capabilities. So only its effective ids and its groups count, and must be those that it connected
// with; and of an ordinary user's capabilities only the ambient ones, which no exec can add to.
struct json_object *peer_identify(const struct hub *hub, const struct peer *peer,
				  struct identity *ret)
{
	const struct ucred *then = &peer->at_connect;
	if (!then->pid)
		return refuse("are in another PID namespace than the daemon");
	AUTO_FREE char *status = identity_read_status(then->pid);
	if (!status || !identity_from_status(status, ret))
		return refuse("have left this connection to another process");
	if (then->uid)
		ret->capabilities &= (uint64_t)file_field_number(status, "CapAmb", 16, 0);
	ret->uids[0] = ret->uids[2] = ret->uids[1];
	ret->gids[0] = ret->gids[2] = ret->gids[1];
	const char *why;
	if (!is_as_at_connect(peer, ret))
		why = "have changed your ids or groups since you connected";
	else if (is_beyond(ret, &hub->identity))
		why = "are not the user whom this daemon runs as";
	else if (!(hub->identity.capabilities >> CAP_SETGID & 1) &&
		 !identity_has_groups_of(ret, &hub->identity))
		why = "lack a group that this daemon has and cannot drop";
	else
		why = find_confinement(then->pid, status);
	if (peer_has_exited(peer->pidfd))
		why = "have left this connection to another process";
	if (why)
		identity_deinit(ret);
	return why ? refuse(why) : NULL;
}
