#include "daemon/hub/connection.h"

#include "daemon/hub/dispatch.h"
#include "daemon/hub/journal.h"
#include "daemon/service/reply.h"
#include "libattach/base/scope.h"

#define PATIENCE_US (VARLINK_PATIENCE_MS * 1000ULL)
#define MAX_UNREAD ((size_t)16 << 20) // Of one user's replies, besides the latest.
#define READ_SIZE 16384

void connection_destroy(struct connection *connection)
{
	LIST_REMOVE(connection, link);
	sd_event_source_disable_unref(connection->io);
	sd_event_source_disable_unref(connection->turn);
	sd_event_source_disable_unref(connection->patience);
	varlink_inbox_deinit(&connection->inbox);
	peer_deinit(&connection->peer);
	close(connection->fd);
	free(connection->output);
	free(connection);
}

static void wait_for(struct connection *connection, uint32_t events)
{
	sd_event_source_set_io_events(connection->io, events);
	sd_event_source_set_enabled(connection->io, events ? SD_EVENT_ON : SD_EVENT_OFF);
}

// A trickle of bytes does not set the clock back.
static void be_patient(struct connection *connection, bool limited)
{
	if (limited && sd_event_source_get_enabled(connection->patience, NULL) > 0)
		return;
	sd_event_source_set_time_relative(connection->patience, PATIENCE_US);
	sd_event_source_set_enabled(connection->patience,
				    limited ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
}

// One request for each turn of the loop, so that no client can keep the others waiting.
static void take_turn_soon(struct connection *connection)
{
	wait_for(connection, 0);
	sd_event_source_set_enabled(connection->turn, SD_EVENT_ONESHOT);
}

static bool has_much_unread(const struct connection *connection)
{
	size_t size = 0;
	const struct connection *other;
	LIST_FOREACH (other, &connection->hub->connections, link)
		if (other != connection && other->output &&
		    other->peer.at_connect.uid == connection->peer.at_connect.uid)
			size += other->size;
	return size > MAX_UNREAD;
}

static void write_output(struct connection *connection)
{
	ssize_t length = send(connection->fd, connection->output + connection->written,
			      connection->size - connection->written, MSG_DONTWAIT | MSG_NOSIGNAL);
	connection->written += length > 0 ? (size_t)length : 0;
	bool failed = length < 0 && errno != EAGAIN;
	bool whole = connection->written == connection->size;
	if (!whole && !failed && !has_much_unread(connection)) {
		wait_for(connection, EPOLLOUT);
		be_patient(connection, true);
		return;
	}
	free(connection->output);
	connection->output = NULL;
	connection->closing |= !whole;
	be_patient(connection, false);
	take_turn_soon(connection);
}

void connection_reply(struct connection *connection, struct json_object *reply)
{
	connection->written = connection->size = 0;
	FILE *stream = open_memstream(&connection->output, &connection->size);
	if (stream)
		varlink_print_reply(stream, reply, false);
	if (!stream || fclose(stream) != 0) {
		connection->closing = true;
		connection->size = 0;
	}
	json_object_put(reply);
	write_output(connection);
}

void connection_lend(struct connection *connection)
{
	connection->lent = true;
	wait_for(connection, 0);
}

void connection_take_back(struct connection *connection, bool broken)
{
	connection->lent = false;
	connection->closing |= broken;
	take_turn_soon(connection);
}

static void take_request(struct connection *connection)
{
	AUTO_JSON struct json_object *message = NULL;
	enum varlink_taken taken = varlink_inbox_take(&connection->inbox, &message);
	bool idle = varlink_inbox_is_empty(&connection->inbox);
	if (idle)
		varlink_inbox_deinit(&connection->inbox);
	be_patient(connection, taken == VARLINK_INCOMPLETE && !idle);
	if (taken == VARLINK_INCOMPLETE) {
		wait_for(connection, EPOLLIN);
	} else if (taken == VARLINK_MESSAGE) {
		dispatch(connection, message);
		if (!connection->lent && !connection->output)
			take_turn_soon(connection);
	} else {
		connection->closing = taken == VARLINK_TOO_LONG;
		connection_reply(
			connection,
			connection->closing
				? reply_named_failure(SERVICE_BAD_MESSAGE,
						      "a request is at most %zu bytes; send less",
						      VARLINK_MAX_REQUEST)
				: reply_named_failure(SERVICE_BAD_MESSAGE,
						      "that is not a JSON object of at most %d "
						      "levels; send one, and then a NUL",
						      VARLINK_MAX_DEPTH));
	}
}

static int on_turn(sd_event_source *source, void *context)
{
	struct connection *connection = context;
	if (connection->closing)
		connection_destroy(connection);
	else
		take_request(connection);
	return 0;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct connection *connection = context;
	if (connection->output) {
		write_output(connection);
		return 0;
	}
	char bytes[READ_SIZE];
	ssize_t length = recv(fd, bytes, sizeof(bytes), MSG_DONTWAIT);
	if (length > 0 && varlink_inbox_add(&connection->inbox, bytes, (size_t)length))
		take_request(connection);
	else if (length >= 0 || errno != EAGAIN)
		connection_destroy(connection);
	return 0;
}

static int on_patience_spent(sd_event_source *source, uint64_t now_us, void *connection)
{
	connection_destroy(connection);
	return 0;
}

static bool is_over_quota(const struct connection *connection)
{
	size_t count = 0;
	const struct connection *other;
	LIST_FOREACH (other, &connection->hub->connections, link)
		count += other->peer.at_connect.uid == connection->peer.at_connect.uid;
	return count > connection->hub->quotas.connections;
}

// It goes at once, so that a flood holds nothing.
static void turn_away(struct connection *connection)
{
	const struct ucred *who = &connection->peer.at_connect;
	struct json_object *failure = reply_named_failure(
		SERVICE_OVER_QUOTA, "you have %zu connections, which is the limit; close some",
		connection->hub->quotas.connections);
	journal_refusal(&(struct journal_fields){ who->pid, who->uid, "a connection" }, failure);
	connection_reply(connection, failure);
	connection_destroy(connection);
}

void connection_create(struct hub *hub, int fd)
{
	struct connection *connection = malloc(sizeof(*connection));
	if (!connection) {
		close(fd);
		return;
	}
	*connection =
		(struct connection){ .hub = hub, .fd = fd, .inbox.limit = VARLINK_MAX_REQUEST };
	LIST_INSERT_HEAD(&hub->connections, connection, link);
	if (!peer_init(&connection->peer, fd) ||
	    sd_event_add_io(hub->event, &connection->io, fd, EPOLLIN, on_io, connection) < 0 ||
	    sd_event_add_defer(hub->event, &connection->turn, on_turn, connection) < 0 ||
	    sd_event_add_time_relative(hub->event, &connection->patience, CLOCK_MONOTONIC,
				       PATIENCE_US, 0, on_patience_spent, connection) < 0) {
		connection_destroy(connection);
		return;
	}
	sd_event_source_set_enabled(connection->turn, SD_EVENT_OFF);
	be_patient(connection, false);
	if (is_over_quota(connection))
		turn_away(connection);
}
