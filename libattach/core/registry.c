#include "libattach/core/registry.h"

#include "proto/hash.h"
#include "proto/record.h"

static size_t bucket_of(enum latt_event_kind kind, uint64_t identity)
{
	return hash_word(kind, identity) % REGISTRY_BUCKETS;
}

struct object *registry_find(const struct registry *registry, enum latt_event_kind birth_kind,
			     uint64_t identity)
{
	struct object *object = registry->buckets[bucket_of(birth_kind, identity)];
	while (object && (object->identity != identity || object->birth.kind != birth_kind))
		object = object->next_in_bucket;
	return object;
}

struct object *registry_add(struct registry *registry, const struct latt_event *birth,
			    uint64_t identity)
{
	size_t size = record_size(birth);
	struct object *object = registry->hooks->allocate(sizeof(*object) + size);
	if (!object) {
		registry->overflowed = true;
		registry->hooks->publish(registry, &(struct latt_event){ .kind = LATT_EVENT_LOST,
									 .time_ns = birth->time_ns,
									 .lost.count = 1 });
		return NULL;
	}
	enum latt_event_kind kind = birth->kind;
	struct object **bucket = &registry->buckets[bucket_of(kind, identity)];
	*object = (struct object){
		.identity = identity,
		.pass = registry->pass,
		.previous = registry->newest[kind],
		.next_in_bucket = *bucket,
		.size = sizeof(*object) + size,
	};
	record_encode(birth, &(struct record_space){ .first = object->record, .first_size = size });
	record_decode(object->record, size, NULL, &object->birth);
	object->birth.id = registry->hooks->new_id(registry);
	*bucket = object;
	*(object->previous ? &object->previous->next : &registry->oldest[kind]) = object;
	registry->newest[kind] = object;
	registry->hooks->publish(registry, &object->birth);
	return object;
}

void registry_remove(struct registry *registry, struct object *object, int64_t time_ns)
{
	enum latt_event_kind kind = object->birth.kind;
	struct object **link = &registry->buckets[bucket_of(kind, object->identity)];
	while (*link != object)
		link = &(*link)->next_in_bucket;
	*link = object->next_in_bucket;
	*(object->previous ? &object->previous->next : &registry->oldest[kind]) = object->next;
	*(object->next ? &object->next->previous : &registry->newest[kind]) = object->previous;

	struct latt_event death = object->birth;
	death.kind = schema_events[kind].ended_by;
	death.time_ns = time_ns;
	if (death.kind)
		registry->hooks->publish(registry, &death);
	if (object->extra && registry->hooks->forget)
		registry->hooks->forget(object);
	registry->hooks->release(object, object->size);
}

void registry_clear(struct registry *registry)
{
	for (size_t kind = 0; kind < SCHEMA_KIND_LIMIT; kind++)
		FOR_EACH_OBJECT (object, registry, kind)
			registry->hooks->release(object, object->size);
	*registry = (struct registry){ .hooks = registry->hooks };
}

void registry_replay_kind(const struct registry *registry, enum latt_event_kind kind,
			  registry_visitor *visit, void *context)
{
	for (const struct object *object = registry->oldest[kind]; object; object = object->next) {
		struct latt_event event = object->birth;
		event.replayed = true;
		visit(context, &event);
	}
}

// The kinds are numbered in causal order: namespaces, libraries, TLS modules, keys, threads.
void registry_replay(const struct registry *registry, registry_visitor *visit, void *context)
{
	for (size_t kind = 0; kind < SCHEMA_KIND_LIMIT; kind++)
		registry_replay_kind(registry, kind, visit, context);
}
