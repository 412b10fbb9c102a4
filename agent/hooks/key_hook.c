#include "agent/hooks/key_hook.h"

#include "agent/agent.h"
#include "agent/tools/dispatch.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

// Past this many unseen changes of one key we count the rest as lost rather than spell them out.
#define MAX_CATCH_UP 65536

static const volatile struct key_slot *slot_of(uint32_t key)
{
	return (const volatile struct key_slot *)agent->setup.layout.keys + key;
}

// glibc takes a key first and stores its destructor next. So one that no wrapper saw may have been
// noted with the destructor of the last key of that number.
static void refresh_destructor(uint32_t key)
{
	uint64_t destructor = slot_of(key)->value, sequence = agent->keys.known[key];
	if (!key_in_use(sequence) || sequence != slot_of(key)->sequence)
		return;
	struct object *object = registry_find(&agent->registry, LATT_EVENT_KEY_CREATE, key);
	if (object)
		object->birth.key.destructor = destructor;
}

// Brings the registry up to `sequence`, one birth or death at a time.
static void advance(uint32_t key, uint64_t sequence, int64_t time_ns)
{
	refresh_destructor(key);
	uint64_t *known = &agent->keys.known[key];
	if (*known + MAX_CATCH_UP < sequence) {
		uint64_t skipped = (sequence - *known - 2) & ~1ULL;
		*known += skipped;
		dispatch_loss(skipped);
	}
	while (*known < sequence) {
		if (key_in_use(++*known)) {
			// Once a key has been made again, its old destructor is gone.
			uint64_t destructor = slot_of(key)->value;
			bool current = *known == slot_of(key)->sequence;
			struct latt_event birth = { .kind = LATT_EVENT_KEY_CREATE,
						    .time_ns = time_ns,
						    .key = { key, current ? destructor : 0 } };
			registry_add(&agent->registry, &birth, key);
			continue;
		}
		struct object *object = registry_find(&agent->registry, LATT_EVENT_KEY_CREATE, key);
		if (object)
			registry_remove(&agent->registry, object, time_ns);
	}
}

// Reports the change to `sequence` on this thread, after any earlier ones that we did not see.
static void report(uint32_t key, uint64_t sequence)
{
	advance(key, sequence - 1, LATT_UNKNOWN);
	advance(key, sequence, sys_now_ns());
}

// Returns the epoch, or 0 if the call is not counted.
static uint64_t begin_making(void)
{
	if (!agent_lock_if_armed())
		return 0;
	agent->keys.makers++;
	uint64_t epoch = agent->keys.epoch;
	agent_unlock();
	return epoch;
}

// Once every call that a sweep met has reported its key, the rest of what it saw is nobody's.
static void end_making(uint64_t epoch)
{
	struct key_state *keys = &agent->keys;
	if (epoch == keys->epoch)
		keys->makers--;
	else if (epoch >= keys->epoch_of_cut && !--keys->earlier_makers)
		for (uint32_t key = 0; key < GLIBC_KEYS; key++)
			advance(key, keys->put_off[key], LATT_UNKNOWN);
}

typedef int key_maker(pthread_key_t *key, void (*destructor)(void *));

static int make_key(key_maker *next, pthread_key_t *key, void (*destructor)(void *))
{
	uint64_t epoch = begin_making();
	int error = next(key, destructor);
	if (!agent_lock_if_armed())
		return error;
	if (!error)
		report(*key, slot_of(*key)->sequence);
	end_making(epoch);
	dispatch_deliver_and_unlock();
	return error;
}

static void *_Atomic next_create, *_Atomic next_create_alias;

static int wrap_create(pthread_key_t *key, void (*destructor)(void *))
{
	return make_key(next_create, key, destructor);
}

static int wrap_create_alias(pthread_key_t *key, void (*destructor)(void *))
{
	return make_key(next_create_alias, key, destructor);
}

// The report comes first: once the key is free, another thread may make it again.
static void *before_delete(struct call_frame *frame, void *next)
{
	pthread_key_t key = (pthread_key_t)frame->arguments[0];
	if (key < GLIBC_KEYS && agent_lock_if_armed()) {
		uint64_t sequence = slot_of(key)->sequence;
		if (key_in_use(sequence))
			report(key, sequence + 1);
		dispatch_deliver_and_unlock();
	}
	return next;
}

void key_hook_wrap(void)
{
	static struct wrap wraps[] = {
		{ "pthread_key_create", NULL, { wrap_create, &next_create }, true },
		{ "__pthread_key_create", NULL, { wrap_create_alias, &next_create_alias }, true },
		{ "pthread_key_delete", NULL, { .step = before_delete }, true },
	};
	FOR_EACH (wrap, wraps, ARRAY_SIZE(wraps))
		wraps_add_own(wrap);
}

void key_hook_cut(void)
{
	agent->keys.epoch_of_cut = ++agent->keys.epoch;
	agent->keys.makers = agent->keys.earlier_makers = 0;
	for (uint32_t key = 0; key < GLIBC_KEYS; key++) {
		uint64_t sequence = slot_of(key)->sequence;
		agent->keys.known[key] = sequence & ~1ULL;
		advance(key, sequence, LATT_UNKNOWN);
	}
}

// While a wrapped call is under way, any new key may be its half-made one.
void key_hook_sweep(void)
{
	struct key_state *keys = &agent->keys;
	keys->epoch++;
	keys->earlier_makers += keys->makers;
	keys->makers = 0;
	for (uint32_t key = 0; key < GLIBC_KEYS; key++) {
		uint64_t sequence = slot_of(key)->sequence;
		if (keys->earlier_makers && key_in_use(sequence))
			keys->put_off[key] = sequence--;
		advance(key, sequence, LATT_UNKNOWN);
	}
}
