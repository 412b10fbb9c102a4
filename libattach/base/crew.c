#include "libattach/base/crew.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/queue.h>
#include <sys/timerfd.h>

#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/base/thread.h"
#include "proto/macros.h"

#define MAX_HANDS 64
#define AT_ONCE 1 // In nanoseconds; 0 means never.
#define TICK_NS (50 * NS_PER_MS)
#define BLOCKED_SHARE 50 // A thread that has had less than 1/50 of a CPU counts as blocked.
#define QUIET_NS (500 * NS_PER_MS)

struct task {
	struct crew_result result;
	STAILQ_ENTRY(task) link;
};

struct hand {
	struct crew *crew;
	struct task *task; // NULL until it has one.
	clockid_t clock;
	int64_t start_ns, used_ns;
	bool is_blocked, is_left_behind;
	LIST_ENTRY(hand) link;
};

struct crew {
	struct crew_plan plan;
	pthread_mutex_t lock;
	size_t uses; // By its owner, and by each thread.
	size_t width, owed;
	int timer;
	bool is_due;
	int64_t tick_ns, progress_ns;
	STAILQ_HEAD(tasks, task) waiting, done;
	LIST_HEAD(, hand) hands;
};

static void wake_in(struct crew *crew, long ns)
{
	// Setting a timer is slow in a virtual machine, and one that has run out stays readable.
	if (ns == AT_ONCE && crew->is_due)
		return;
	crew->is_due = ns == AT_ONCE;
	timerfd_settime(crew->timer, 0, &(struct itimerspec){ .it_value.tv_nsec = ns }, NULL);
}

static struct task *pop(struct tasks *tasks)
{
	struct task *task = STAILQ_FIRST(tasks);
	if (task)
		STAILQ_REMOVE_HEAD(tasks, link);
	return task;
}

static void unlock_and_release(struct crew *crew)
{
	bool is_last = !--crew->uses;
	pthread_mutex_unlock(&crew->lock);
	if (!is_last)
		return;
	close_if_open(&crew->timer);
	pthread_mutex_destroy(&crew->lock);
	free(crew);
}

static void *run(void *context)
{
	struct hand *hand = context;
	struct crew *crew = hand->crew;
	pthread_mutex_lock(&crew->lock);
	pthread_getcpuclockid(pthread_self(), &hand->clock);
	while (!hand->is_left_behind && (hand->task = pop(&crew->waiting))) {
		void *item = hand->task->result.item;
		hand->start_ns = clock_now_ns();
		hand->is_blocked = false;
		pthread_mutex_unlock(&crew->lock);
		crew->plan.work(item);
		pthread_mutex_lock(&crew->lock);
		if (hand->is_left_behind) {
			pthread_mutex_unlock(&crew->lock);
			crew->plan.drop(item);
			pthread_mutex_lock(&crew->lock);
		} else {
			STAILQ_INSERT_TAIL(&crew->done, hand->task, link);
			wake_in(crew, AT_ONCE);
		}
	}
	if (!hand->is_left_behind)
		LIST_REMOVE(hand, link);
	free(hand);
	unlock_and_release(crew);
	return NULL;
}

// Adds a thread if there is work and room for one. Returns whether it did.
static bool hire(struct crew *crew)
{
	size_t count = 0, active = 0;
	struct hand *hand;
	LIST_FOREACH (hand, &crew->hands, link) {
		count++;
		active += !hand->is_blocked;
	}
	if (STAILQ_EMPTY(&crew->waiting) || count >= LESSER(MAX_HANDS, crew->owed) ||
	    active >= crew->width || !(hand = calloc(1, sizeof(*hand))))
		return false;
	hand->crew = crew;
	pthread_t thread;
	// The owner mostly waits, so its CPU is for a hand too.
	if ((count % 2 ? thread_start : thread_start_apart)(run, hand, &thread)) {
		free(hand);
		return false;
	}
	pthread_detach(thread);
	LIST_INSERT_HEAD(&crew->hands, hand, link);
	crew->uses++;
	return true;
}

static void leave_behind(struct crew *crew, struct hand *hand)
{
	hand->is_left_behind = true;
	LIST_REMOVE(hand, link);
	if (!hand->task)
		return;
	hand->task->result.item = NULL;
	STAILQ_INSERT_TAIL(&crew->done, hand->task, link);
}

// Slow is not hung: a thread may be reading large symbols, or waiting for another that is.
static void look_at_hands(struct crew *crew)
{
	int64_t now_ns = clock_now_ns(), passed_ns = now_ns - crew->tick_ns;
	if (passed_ns < TICK_NS)
		return;
	crew->tick_ns = now_ns;
	struct hand *hand, *next;
	LIST_FOREACH (hand, &crew->hands, link) {
		if (!hand->task)
			continue;
		int64_t used_ns = clock_read_ns(hand->clock);
		hand->is_blocked = now_ns - hand->start_ns >= TICK_NS &&
				   (used_ns - hand->used_ns) * BLOCKED_SHARE < passed_ns;
		if (used_ns != hand->used_ns)
			crew->progress_ns = now_ns;
		hand->used_ns = used_ns;
	}
	for (hand = LIST_FIRST(&crew->hands); hand; hand = next) {
		next = LIST_NEXT(hand, link);
		if (hand->task && now_ns - crew->progress_ns >= QUIET_NS &&
		    now_ns - hand->start_ns >= crew->plan.patience_ms * NS_PER_MS)
			leave_behind(crew, hand);
	}
}

struct crew *crew_create(struct crew_plan plan)
{
	AUTO_CLOSE int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	struct crew *crew = timer < 0 ? NULL : malloc(sizeof(*crew));
	if (!crew)
		return NULL;
	cpu_set_t cpus;
	size_t width = sched_getaffinity(0, sizeof(cpus), &cpus) ? 1 : (size_t)CPU_COUNT(&cpus);
	*crew = (struct crew){ plan, PTHREAD_MUTEX_INITIALIZER, 1, width + 1,
			       .timer = take_fd(&timer) };
	STAILQ_INIT(&crew->waiting);
	STAILQ_INIT(&crew->done);
	return crew;
}

void crew_destroy(struct crew *crew)
{
	if (!crew)
		return;
	pthread_mutex_lock(&crew->lock);
	while (!LIST_EMPTY(&crew->hands))
		leave_behind(crew, LIST_FIRST(&crew->hands));
	STAILQ_CONCAT(&crew->done, &crew->waiting);
	for (struct task *task; (task = pop(&crew->done)); free(task))
		if (task->result.item)
			crew->plan.drop(task->result.item);
	unlock_and_release(crew);
}

bool crew_add(struct crew *crew, void *item, void *tag)
{
	struct task *task = item ? malloc(sizeof(*task)) : NULL;
	if (!task) {
		if (item)
			crew->plan.drop(item);
		return false;
	}
	*task = (struct task){ { item, tag } };
	pthread_mutex_lock(&crew->lock);
	STAILQ_INSERT_TAIL(&crew->waiting, task, link);
	crew->owed++;
	wake_in(crew, AT_ONCE);
	pthread_mutex_unlock(&crew->lock);
	return true;
}

int crew_fd(const struct crew *crew)
{
	return crew->timer;
}

bool crew_next(struct crew *crew, struct crew_result *ret)
{
	pthread_mutex_lock(&crew->lock);
	look_at_hands(crew);
	while (hire(crew))
		;
	// With no thread to be had, the work is done here.
	struct task *task = pop(&crew->done);
	if (!task && LIST_EMPTY(&crew->hands) && (task = pop(&crew->waiting)))
		crew->plan.work(task->result.item);
	crew->owed -= task != NULL;
	wake_in(crew, !crew->owed ? 0 : STAILQ_EMPTY(&crew->done) ? TICK_NS : AT_ONCE);
	pthread_mutex_unlock(&crew->lock);
	if (!task)
		return false;
	*ret = task->result;
	free(task);
	return true;
}

bool crew_wait(struct crew *crew, struct crew_result *ret)
{
	while (!crew_is_idle(crew)) {
		if (crew_next(crew, ret))
			return true;
		poll(&(struct pollfd){ crew->timer, POLLIN }, 1, -1);
	}
	return false;
}

bool crew_is_idle(const struct crew *crew)
{
	return !crew->owed;
}
