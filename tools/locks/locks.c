// The `locks` tool: waiting by lock and stack. It has the options of tally.h, and:
//
//   over_ns=N   a call that takes this long has waited
#include "tools/tally/libraries.h"
#include "tools/tally/tally.h"

#define DEFAULT_THRESHOLD_NS 1000
#define LOCK_CALLS                                                                     \
	"pthread_mutex_lock,pthread_mutex_timedlock,pthread_mutex_clocklock,"          \
	"pthread_rwlock_rdlock,pthread_rwlock_timedrdlock,pthread_rwlock_clockrdlock," \
	"pthread_rwlock_wrlock,pthread_rwlock_timedwrlock,pthread_rwlock_clockwrlock," \
	"pthread_spin_lock,mtx_lock,mtx_timedlock"

enum {
	DELAY,
	CONTENTIONS
};

static int64_t threshold_ns;

static void enter(struct latt_tool *tool, struct latt_call *call, void *context)
{
	call->data = (uint64_t)now_ns();
}

// Its label is the lock's address, in the form of a frame.
__attribute__((noinline)) static void record(struct latt_tool *tool, uint64_t lock,
					     int64_t delay_ns)
{
	char label[FRAME_TEXT_LENGTH + 1] = "";
	frame_write(libraries_frame(lock), label);
	struct stack stack;
	stack_take(tool, &stack);
	struct entry *entry = table_find(&stack, table_text(label), NULL);
	entry_add(entry, DELAY, delay_ns);
	entry_add(entry, CONTENTIONS, 1);
}

static void leave(struct latt_tool *tool, struct latt_call *call, void *context)
{
	int64_t delay_ns = now_ns() - (int64_t)call->data;
	if (delay_ns >= threshold_ns && call->returned && tally.is_counting)
		record(tool, call->arguments[0], delay_ns);
}

static int start(struct latt_tool *tool)
{
	threshold_ns = DEFAULT_THRESHOLD_NS;
	if (!tally_option(tool, "over_ns", 0, INT64_MAX / 10, &threshold_ns))
		return -EINVAL;
	return tally_explain(
		tool, latt_hook(tool, LOCK_CALLS, NULL, enter, leave, NULL, LATT_WRAP_OPTIONAL));
}

const struct tally_kind tally_kind = {
	{ "delay", "contentions" },
	start,
};
