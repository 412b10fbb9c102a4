#include "daemon/hub/quotas.h"

#include <string.h>

#include "daemon/hub/streams.h"
#include "daemon/service/reply.h"

static bool is_of(const struct hub_stream *stream, const struct identity *identity)
{
	return !stream->rule && stream->owner.uids[1] == identity->uids[1];
}

static size_t count_persistent(const struct hub *hub, const struct identity *identity)
{
	size_t count = 0;
	const struct hub_stream *stream;
	TAILQ_FOREACH (stream, &hub->streams, link)
		count += is_of(stream, identity) && json_member_int(stream->parameters, "persist");
	return count;
}

static bool takes_a_ring(const struct method *method, struct json_object *parameters)
{
	const char *route = json_member_text(parameters, "via");
	return strcmp(method->name, "Watch") == 0 && !(route && strcmp(route, "snapshots") == 0);
}

// The first stream that has the ring which such a watch would share, or NULL.
static const struct hub_stream *find_ring(const struct hub *hub, const struct identity *identity,
					  pid_t pid, struct json_object *parameters)
{
	const struct hub_stream *stream;
	TAILQ_FOREACH (stream, &hub->streams, link) {
		struct json_object *own = stream->parameters;
		if (stream->pid == pid && !stream->ended && takes_a_ring(stream->method, own) &&
		    identity_is_same(&stream->owner, identity) &&
		    json_member_int(own, "tree") == json_member_int(parameters, "tree") &&
		    json_object_equal(json_member(own, "via"), json_member(parameters, "via")))
			return stream;
	}
	return NULL;
}

static size_t count_rings(const struct hub *hub, const struct identity *identity)
{
	size_t count = 0;
	const struct hub_stream *stream;
	TAILQ_FOREACH (stream, &hub->streams, link)
		count += is_of(stream, identity) &&
			 find_ring(hub, &stream->owner, stream->pid, stream->parameters) == stream;
	return count;
}

// A ring is kernel memory, which whoever may use BPF could take without us.
static bool needs_lent_ring(const struct hub *hub, const struct order *order,
			    const struct identity *identity)
{
	pid_t pid = (pid_t)json_member_int(order->parameters, "pid");
	return takes_a_ring(order->method, order->parameters) &&
	       capabilities_allow_bpf(hub->identity.capabilities) &&
	       !capabilities_allow_bpf(identity->capabilities) &&
	       !find_ring(hub, identity, pid, order->parameters);
}

struct json_object *quotas_check_stream(const struct hub *hub, const struct order *order,
					const struct identity *identity)
{
	if (json_member_int(order->parameters, "persist") && !order->rule &&
	    count_persistent(hub, identity) >= hub->quotas.persistent)
		return reply_named_failure(
			SERVICE_OVER_QUOTA,
			"you have %zu persistent attachments and watches, which is the "
			"limit; end some",
			hub->quotas.persistent);
	if (needs_lent_ring(hub, order, identity) &&
	    count_rings(hub, identity) >= hub->quotas.watches)
		return reply_named_failure(
			SERVICE_OVER_QUOTA,
			"you have %zu watches in the kernel, which is the limit; "
			"end some, or use --via snapshots",
			hub->quotas.watches);
	return NULL;
}
