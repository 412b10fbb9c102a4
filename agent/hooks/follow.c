#include "agent/hooks/follow.h"

#include <errno.h>
#include <limits.h>
#include <sys/mman.h>

#include "agent/agent.h"
#include "agent/patch/code_patch.h"
#include "libattach/core/hold.h"

#define CHECK_EVERY_NS (100 * NS_PER_MS)
#define ROOM_POLL_NS NS_PER_MS

_Static_assert(offsetof(struct channel, marks) == CPU_PAGE_SIZE, "the board is in the first page");

// Not in the agent's state, since children need them. The page is never unmapped, only replaced
// with zeros: a child of vfork may be using it, and never comes back to say that it is done.
static struct channel *_Atomic first_page;
static struct code_patch exec_patch;

void *exec_resume;

static void *map_first_page(int flags, int fd)
{
	return sys_map(first_page, CPU_PAGE_SIZE, PROT_READ | PROT_WRITE,
		       flags | (first_page ? MAP_FIXED : 0), fd);
}

bool follow_begin(struct attachment *attachment)
{
	struct courier *courier = &agent->courier;
	if (agent->follower) {
		courier_fail(courier, EBUSY, "another client follows it; leave out --follow", NULL);
		return false;
	}
	unsigned char *site = exec_patch.site;
	if (!site)
		site = arch_find_call_number((unsigned char *)agent->setup.execve, SYS_execve);
	exec_resume = site ? site + ARCH_JUMP_SIZE + ARCH_SYSTEM_CALL_SIZE : NULL;
	struct channel *page = site ? map_first_page(MAP_SHARED, courier->memfd) : NULL;
	if (page) {
		first_page = page;
		agent->follower = attachment;
	}
	if (page && code_patch_replace(&exec_patch, site, arch_execve_entry) == 0)
		return true;
	follow_end(attachment);
	courier_fail(courier, ENOTSUP, "its execve cannot be hooked; leave out --follow", NULL);
	return false;
}

void follow_end(const struct attachment *attachment)
{
	if (agent->follower != attachment)
		return;
	agent->follower = NULL;
	code_patch_put_back(&exec_patch);
	map_first_page(MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static bool is_heard(const struct channel *channel)
{
	return channel && channel_has_reader(channel) && !channel->leave && channel->board.token;
}

static bool advance(struct ticket *ticket, enum notice_state from, enum notice_state to)
{
	uint32_t word = notice_with_state(ticket->word, from);
	return atomic_compare_exchange_strong(&ticket->notice->word, &word,
					      notice_with_state(word, to));
}

static bool find_room(struct ticket *ticket)
{
	FOR_EACH (notice, ticket->channel->board.notices, BOARD_PLACES) {
		uint32_t word = notice->word;
		if (notice_state(word) == NOTICE_FREE &&
		    atomic_compare_exchange_strong(&notice->word, &word, word + NOTICE_RESERVED)) {
			*ticket = (struct ticket){ ticket->channel, notice, word };
			return true;
		}
	}
	return false;
}

static void miss(struct board *board)
{
	board->missed++;
	board->stalled = true;
}

struct ticket follow_reserve(void)
{
	struct ticket ticket = { first_page };
	for (int64_t waited_ns = 0; is_heard(ticket.channel) && !find_room(&ticket);
	     waited_ns += ROOM_POLL_NS) {
		struct board *board = &ticket.channel->board;
		if (board->stalled || waited_ns > board->patience_ns) {
			miss(board);
			break;
		}
		sys_sleep_ns(ROOM_POLL_NS);
	}
	return ticket;
}

void follow_cancel(struct ticket ticket)
{
	if (ticket.notice)
		advance(&ticket, NOTICE_RESERVED, NOTICE_FREE);
}

// An engine that is suspended, or whose own reader is, holds the program up once.
static void await_engine(struct ticket *ticket, enum notice_state while_busy)
{
	const int64_t start_ns = sys_now_ns();
	struct board *board = &ticket->channel->board;
	const uint32_t posted = notice_with_state(ticket->word, NOTICE_POSTED);
	const uint32_t taken = notice_with_state(ticket->word, while_busy);
	for (uint32_t word; (word = ticket->notice->word) == posted || word == taken;) {
		int64_t waited_ns = sys_now_ns() - start_ns;
		bool heard = is_heard(ticket->channel);
		if (word == taken &&
		    (!heard || waited_ns > TAKEN_PATIENCE_FACTOR * board->patience_ns)) {
			advance(ticket, NOTICE_TAKEN, NOTICE_WITHDRAWN);
			return;
		}
		if (word == taken || (heard && !board->stalled && waited_ns < board->patience_ns))
			hold_sleep(&ticket->notice->word, word, CHECK_EVERY_NS, board->token);
		else if (advance(ticket, NOTICE_POSTED, NOTICE_FREE) && heard)
			miss(board);
	}
}

static void post_and_wait(struct ticket *ticket, enum notice_kind kind, const char *path)
{
	struct notice *notice = ticket->notice;
	notice->kind = kind;
	notice->pid = sys_getpid();
	notice->tid = sys_gettid();
	notice->time_ns = sys_now_ns();
	notice->path = (uint64_t)path;
	if (!advance(ticket, NOTICE_RESERVED, NOTICE_POSTED))
		return;
	ticket->channel->wakeups++;
	SYS(futex, &ticket->channel->wakeups, FUTEX_WAKE, 1);
	await_engine(ticket, NOTICE_TAKEN);
}

// While this thread waits on the parent's board, the child gets one of its own.
void follow_in_child(struct ticket ticket)
{
	if (!ticket.notice)
		return;
	first_page = NULL;
	uint64_t mask = sys_set_signal_mask(~SIGNAL_BIT(DOORBELL_SIGNAL));
	post_and_wait(&ticket, NOTICE_FORK, NULL);
	SYS(munmap, ticket.channel, CPU_PAGE_SIZE);
	sys_set_signal_mask(mask);
}

long on_execve(const char *path, char *const *argv, char *const *environment)
{
	struct ticket ticket = follow_reserve();
	if (ticket.notice)
		post_and_wait(&ticket, NOTICE_EXEC, path);
	long result = SYS(execve, path, argv, environment);
	// The engine must have let go of this thread before it tries the next path.
	if (ticket.notice && advance(&ticket, NOTICE_GO, NOTICE_WITHDRAWN))
		await_engine(&ticket, NOTICE_WITHDRAWN);
	return result;
}
