#include "daemon/worker/outlet.h"

#include <poll.h>
#include <sys/socket.h>

#include "libattach/base/scope.h"
#include "proto/macros.h"
#include "proto/varlink.h"

#define EVENT_OPENING "{\"continues\":true,\"parameters\":{\"event\":"

void outlet_init(struct outlet *outlet, int client)
{
	*outlet = (struct outlet){ .client = client, .patience_ms = VARLINK_PATIENCE_MS };
	outlet->stream = open_memstream(&outlet->text, &outlet->size);
	if (!outlet->stream)
		_exit(EXIT_FAILURE);
}

void outlet_deinit(struct outlet *outlet)
{
	fclose(outlet->stream);
	free(outlet->text);
	close_if_open(&outlet->client);
}

void outlet_add_reply(struct outlet *outlet, struct json_object *reply, bool continues)
{
	varlink_print_reply(outlet->stream, reply, continues);
	outlet->patience_ms = continues ? -1 : outlet->patience_ms;
	json_object_put(reply);
}

void outlet_add_event(struct outlet *outlet, struct json_object *event)
{
	fputs(EVENT_OPENING, outlet->stream);
	json_print_bare(event, outlet->stream);
	fwrite("}}", 1, sizeof("}}"), outlet->stream);
	json_object_put(event);
}

void outlet_add_event_text(struct outlet *outlet, int64_t seq, const char *members)
{
	if (seq == LATT_UNKNOWN)
		fprintf(outlet->stream, EVENT_OPENING "{\"seq\":null,%s}}%c", members, '\0');
	else
		fprintf(outlet->stream, EVENT_OPENING "{\"seq\":%ld,%s}}%c", seq, members, '\0');
}

bool outlet_is_full(const struct outlet *outlet)
{
	return ftell(outlet->stream) >= OUTLET_BATCH_SIZE;
}

bool outlet_flush(struct outlet *outlet, int interrupt)
{
	// What could not be stored must not look like a whole stream.
	outlet->gone |= fflush(outlet->stream) != 0 || ferror(outlet->stream);
	while (outlet->client >= 0 && !outlet->gone && outlet->written < outlet->size) {
		ssize_t length = send(outlet->client, outlet->text + outlet->written,
				      outlet->size - outlet->written, MSG_DONTWAIT | MSG_NOSIGNAL);
		outlet->written += length > 0 ? (size_t)length : 0;
		outlet->gone = length < 0 && errno != EAGAIN && errno != EINTR;
		struct pollfd fds[] = { { outlet->client, POLLOUT }, { interrupt, POLLIN } };
		if (length >= 0 || outlet->gone)
			continue;
		outlet->gone = poll(fds, ARRAY_SIZE(fds), outlet->patience_ms) == 0;
		if (fds[1].revents)
			return false;
	}
	rewind(outlet->stream);
	outlet->written = 0;
	return true;
}

// A client that has only shut down its own writing, as socat does, is still listening.
void outlet_wait(struct outlet *outlet, int first, int second)
{
	struct pollfd fds[] = { { outlet->client, 0 }, { first, POLLIN }, { second, POLLIN } };
	if (!outlet->gone && poll(fds, ARRAY_SIZE(fds), -1) > 0)
		outlet->gone = fds[0].revents;
}
