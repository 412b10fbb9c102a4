#include "libattach/broker/client.h"

#include <string.h>
#include <sys/socket.h>

#include "libattach/base/scope.h"
#include "libattach/broker/broker.h"
#include "libattach/broker/message.h"

static int broker = -1;

void latt_broker_use(int socket)
{
	broker = socket;
}

bool broker_is_there(void)
{
	return broker >= 0;
}

struct latt_error *broker_gone_error(void)
{
	return error_create(LATT_ERROR_SYSTEM,
			    "the daemon's BPF broker has ended; end your streams of this process, "
			    "and watch it again");
}

static struct latt_error *receive_reply(int line, struct broker_reply *ret, int *fds_ret,
					size_t fd_count)
{
	if (!message_receive(line, ret, sizeof(*ret), fds_ret, fd_count))
		return broker_gone_error();
	if (ret->error)
		return error_create(ret->error, "%s", ret->message);
	if (!fd_count || fds_ret[fd_count - 1] >= 0)
		return NULL;
	close_if_open(&fds_ret[0]);
	return error_from_errno(EMFILE, "cannot take the broker's descriptors");
}

static struct latt_error *open_line(const struct broker_request *request, int *line_ret,
				    int *fds_ret, size_t fd_count)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_from_errno(errno, "cannot reach the broker");
	AUTO_CLOSE int line = ends[0];
	// If this fails, no reply comes.
	message_send(broker, request, sizeof(*request), &ends[1], 1);
	close(ends[1]);
	struct broker_reply reply;
	TRY(receive_reply(line, &reply, fds_ret, fd_count));
	*line_ret = take_fd(&line);
	return NULL;
}

struct latt_error *broker_begin(enum loader_program likely, bool follows_children, int *line_ret,
				int *ring_ret, int *control_ret)
{
	const struct broker_request request = { BROKER_BEGIN, likely,
						.follows_children = follows_children };
	int maps[2] = { -1, -1 };
	TRY(open_line(&request, line_ret, maps, 2));
	*ring_ret = maps[0];
	*control_ret = maps[1];
	return NULL;
}

void broker_end(int line)
{
	char nothing;
	shutdown(line, SHUT_WR);
	message_receive(line, &nothing, sizeof(nothing), NULL, 0);
	close(line);
}

// Returns 0 or an errno value.
static int ask(int line, const struct broker_request *request, struct broker_reply *ret)
{
	if (!message_send(line, request, sizeof(*request), NULL, 0) ||
	    !message_receive(line, ret, sizeof(*ret), NULL, 0))
		return EAGAIN;
	return ret->error;
}

int broker_use_table(int line, enum table_op op, pid_t pid, union table_value *value)
{
	const struct broker_request request = { BROKER_TABLE, op, pid, .value = *value };
	struct broker_reply reply;
	int error = ask(line, &request, &reply);
	if (!error)
		*value = reply.value;
	return error;
}

struct latt_error *broker_arm(int line, pid_t pid, uint64_t r_brk, enum loader_program which,
			      struct sites *sites_ret, struct descriptors *ret)
{
	const struct broker_request request = { BROKER_ARM, which, pid, .r_brk = r_brk };
	if (!message_send(line, &request, sizeof(request), NULL, 0))
		return broker_gone_error();
	struct broker_reply reply;
	int handle;
	TRY(receive_reply(line, &reply, &handle, 1));
	sites_ret->count = reply.site_count;
	memcpy(sites_ret->distances, reply.distances, sizeof(reply.distances));
	return descriptors_add(ret, handle) ? NULL : error_no_memory();
}

struct latt_error *broker_begin_registers(int *line_ret)
{
	return open_line(&(struct broker_request){ BROKER_BEGIN_REGISTERS }, line_ret, NULL, 0);
}

int broker_read_registers(int line, pid_t tid, struct saved_registers *ret)
{
	const struct broker_request request = { BROKER_REGISTERS, .pid = tid };
	struct broker_reply reply;
	int error = ask(line, &request, &reply);
	if (!error)
		*ret = reply.registers;
	return error;
}
