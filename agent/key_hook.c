#include "agent/key_hook.h"

#include "agent/agent.h"
#include "agent/dispatch.h"
#include "libattach/core/sys.h"

// Past this many unseen changes of one key we count the rest as lost rather than spell them out.
#define MAX_CATCH_UP 65536

static const volatile struct key_slot *slot_of(uint32_t key)
{
	return (const volatile struct key_slot *)agent->setup.layout.keys + key;
}

// Brings the registry up to `sequence`, one birth or death at a time.
static void advance(uint32_t key, uint64_t sequence, int64_t time_ns)
{
	uint64_t *known = &agent->key_sequences[key];
	if (*known + MAX_CATCH_UP < sequence) {
		uint64_t skipped = (sequence - *known - 2) & ~1ULL;
		*known += skipped;
		dispatch_loss(skipped);
	}
	while (*known < sequence) {
		if (key_in_use(++*known)) {
			// Once a key has been made again, its old destructor is gone.
			bool current = *known == slot_of(key)->sequence;
			struct latt_event birth = { .kind = LATT_EVENT_KEY_CREATE,
						    .time_ns = time_ns,
						    .key = { key,
							     current ? slot_of(key)->value : 0 } };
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

static int wrap_key_create(pthread_key_t *key, void (*destructor)(void *))
{
	__typeof__(&wrap_key_create) next = key_create_import.link.next;
	int error = next(key, destructor);
	if (!error && agent_lock_if_armed()) {
		report(*key, slot_of(*key)->sequence);
		dispatch_deliver_and_unlock();
	}
	return error;
}

// The report comes first: once the key is free, another thread may make it again.
static int wrap_key_delete(pthread_key_t key)
{
	__typeof__(&wrap_key_delete) next = key_delete_import.link.next;
	if (key < GLIBC_KEYS && agent_lock_if_armed()) {
		uint64_t sequence = slot_of(key)->sequence;
		if (key_in_use(sequence))
			report(key, sequence + 1);
		dispatch_deliver_and_unlock();
	}
	return next(key);
}

struct import key_create_import = { "pthread_key_create", { .wrapper = wrap_key_create } };
// The same function, and so the same chain.
struct import key_create_alias_import = { .name = "__pthread_key_create" };
struct import key_delete_import = { "pthread_key_delete", { .wrapper = wrap_key_delete } };

void key_hook_cut(void)
{
	for (uint32_t key = 0; key < GLIBC_KEYS; key++) {
		uint64_t sequence = slot_of(key)->sequence;
		agent->key_sequences[key] = sequence & ~1ULL;
		advance(key, sequence, LATT_UNKNOWN);
	}
}

void key_hook_sweep(void)
{
	for (uint32_t key = 0; key < GLIBC_KEYS; key++)
		advance(key, slot_of(key)->sequence, LATT_UNKNOWN);
}
