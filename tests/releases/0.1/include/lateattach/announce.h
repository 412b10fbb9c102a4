/** @file
 * For a runtime that wants to be known to lateattach: version 1 of the specification in
 * announcing.md. This header stands alone, so copy it into your tree. There is nothing to link, and
 * nothing of it is exported.
 *
 * While a tool is attached, its callbacks run inside these calls. None is async-signal-safe.
 */
#ifndef LATEATTACH_ANNOUNCE_H
#define LATEATTACH_ANNOUNCE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LATT_ANNOUNCE_VERSION 1

enum {
	LATT_ANNOUNCER_LOADED,
	LATT_ANNOUNCER_STARTED,
	LATT_ANNOUNCER_STOPPED,
};

enum {
	LATT_NEWS_STATE = 1,
	LATT_NEWS_ROLE,
	LATT_NEWS_CREATE,
	LATT_NEWS_DESTROY,
};

struct latt_announced_role {
	int32_t tid; /**< 0 if this place is free, and -1 while it is being written. */
	char name[28];
};

/** Only the functions below change it. Later versions add to its end. */
struct latt_announcer {
	uint32_t specification;
	uint32_t state;
	char name[32], version[32];
	void (*listener)(struct latt_announcer *announcer, uint32_t news, uint64_t handle,
			 const char *type, const char *name);
	const void *api;
	int (*list_objects)(void);
	struct latt_announced_role *roles;
	uint64_t role_count;
};

/**
 * Defines `variable`, at file scope and outside any namespace. `name` must have a dot, as in
 * "acme.pool". Up to `max_threads` can have a role at one time.
 */
// clang-format off
#define LATT_ANNOUNCER(variable, name, version, max_threads)                        \
	static struct latt_announced_role variable##_roles[max_threads];            \
	__asm__(".pushsection .note.lateattach, \"a\", %note\n"                     \
		".balign 4\n"                                                       \
		".long 11, 4, 1\n"                                                  \
		".asciz \"lateattach\"\n"                                           \
		".balign 4\n"                                                       \
		".long " #variable " - .\n"                                         \
		".popsection");                                                     \
	__attribute__((used, visibility("hidden"))) struct latt_announcer variable = { \
		LATT_ANNOUNCE_VERSION, LATT_ANNOUNCER_LOADED, name, version,        \
		NULL, NULL, NULL, variable##_roles, max_threads                     \
	}
// clang-format on

/** Private. With no tool this is one load, and one branch that is not taken. */
static inline void latt_announce(struct latt_announcer *announcer, uint32_t news, uint64_t handle,
				 const char *type, const char *name)
{
	__typeof__(announcer->listener) listener =
		__atomic_load_n(&announcer->listener, __ATOMIC_SEQ_CST);
	if (__builtin_expect(listener != NULL, 0))
		listener(announcer, news, handle, type, name);
}

/**
 * The runtime is ready for use. `api` is its table of functions for tools, or NULL.
 *
 * `list_objects` is NULL, or is called on some other thread as the first tool comes. With the lock
 * under which objects are announced, it calls latt_announce_create() for each and returns 0. If it
 * cannot have that lock within a tenth of a second, it returns something else and is tried again.
 */
static inline void latt_announce_start(struct latt_announcer *announcer, const void *api,
				       int (*list_objects)(void))
{
	announcer->api = api;
	announcer->list_objects = list_objects;
	__atomic_store_n(&announcer->state, LATT_ANNOUNCER_STARTED, __ATOMIC_SEQ_CST);
	latt_announce(announcer, LATT_NEWS_STATE, 0, NULL, NULL);
}

/** For tools, this ends its objects and roles too. It may start again. */
static inline void latt_announce_stop(struct latt_announcer *announcer)
{
	__atomic_store_n(&announcer->state, LATT_ANNOUNCER_STOPPED, __ATOMIC_SEQ_CST);
	latt_announce(announcer, LATT_NEWS_STATE, 0, NULL, NULL);
}

/** No two living objects share a `handle`. The strings are copied, and either may be NULL. */
static inline void latt_announce_create(struct latt_announcer *announcer, uint64_t handle,
					const char *type, const char *name)
{
	latt_announce(announcer, LATT_NEWS_CREATE, handle, type, name);
}

static inline void latt_announce_destroy(struct latt_announcer *announcer, uint64_t handle)
{
	latt_announce(announcer, LATT_NEWS_DESTROY, handle, NULL, NULL);
}

/** Private: takes for writing the first place that has this `tid`. */
static inline struct latt_announced_role *latt_announce_place(struct latt_announcer *announcer,
							      int32_t tid)
{
	for (uint64_t i = 0; i < announcer->role_count; i++) {
		int32_t *owner = &announcer->roles[i].tid, expected = tid;
		if (__atomic_load_n(owner, __ATOMIC_RELAXED) == tid &&
		    __atomic_compare_exchange_n(owner, &expected, -1, 0, __ATOMIC_SEQ_CST,
						__ATOMIC_SEQ_CST))
			return &announcer->roles[i];
	}
	return NULL;
}

#if !defined(__cplusplus) && !defined(_DEFAULT_SOURCE)
long syscall(long number, ...);
#endif

/**
 * Gives the calling thread a role, which is cut at 27 bytes. A thread that has one must call this
 * with NULL before it ends. Unlike the calls above it makes a system call and searches a table, so
 * keep it off fast paths. Returns 0, or -1 if `max_threads` have a role already.
 */
static inline int latt_announce_role(struct latt_announcer *announcer, const char *role)
{
	int32_t tid = (int32_t)syscall(SYS_gettid);
	struct latt_announced_role *place = latt_announce_place(announcer, tid);
	if (!place && role)
		place = latt_announce_place(announcer, 0);
	if (!place)
		return role ? -1 : 0;
	size_t length = 0;
	for (; role && role[length] && length + 1 < sizeof(place->name); length++)
		place->name[length] = role[length];
	place->name[length] = '\0';
	__atomic_store_n(&place->tid, role ? tid : 0, __ATOMIC_SEQ_CST);
	latt_announce(announcer, LATT_NEWS_ROLE, (uint64_t)tid, NULL, role ? place->name : NULL);
	return 0;
}

#endif
