// The channel: each record is read once and in order, or is counted as lost.
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/channel_reader.h"
#include "proto/schema.h"
#include "tests/unit/unit.h"

#define PRODUCERS 6
#define RECORDS_EACH 200000
#define NOW_NS NS_PER_S

static struct channel *channel;
static struct channel_reader reader;
static int64_t clock_ns;

static int64_t read_clock(void)
{
	return clock_ns;
}

static struct channel *new_channel(void)
{
	return map_zeros(sizeof(struct channel), MAP_SHARED);
}

static int set_up(void **state)
{
	channel = new_channel();
	clock_ns = NOW_NS;
	channel_reader_init(&reader, channel, read_clock);
	return 0;
}

static int tear_down(void **state)
{
	return munmap(channel, sizeof(*channel));
}

static struct latt_event numbered(uint64_t number, int64_t producer, size_t text_length)
{
	static const char text[1000] = { [0 ... 998] = 'x' };
	return (struct latt_event){ LATT_EVENT_LOG, .id = number, .time_ns = producer,
				    .log.message = text + sizeof(text) - 1 - text_length };
}

static bool put_event(struct channel *to, struct latt_event event)
{
	// By both ways in, in turn.
	unsigned char ready[32 * CHANNEL_CELL_SIZE];
	size_t size = record_encode(&event, &(struct record_space){ ready, sizeof(ready) });
	struct channel_claim claim;
	bool in_place = event.id % 2;
	if (in_place ? !channel_claim(to, size, &claim) : !channel_put(to, ready, size)) {
		to->lost++;
		return false;
	}
	if (in_place) {
		record_encode(&event, &claim.space);
		channel_commit(to, &claim);
	}
	return true;
}

static bool put(uint64_t number)
{
	return put_event(channel, numbered(number, 0, 0));
}

static struct latt_event take(int64_t now_ns)
{
	struct latt_event event;
	clock_ns = now_ns;
	assert_true(channel_reader_next(&reader, false, &event));
	return event;
}

static void expect(uint64_t number)
{
	struct latt_event event = take(NOW_NS);
	assert_int_equal(event.kind, LATT_EVENT_LOG);
	assert_int_equal(event.id, number);
}

static void expect_loss(int64_t now_ns, int64_t count)
{
	struct latt_event event = take(now_ns);
	assert_int_equal(event.kind, LATT_EVENT_LOST);
	assert_int_equal(event.lost.count, count);
}

static void expect_nothing(int64_t now_ns)
{
	struct latt_event event;
	clock_ns = now_ns;
	assert_false(channel_reader_next(&reader, false, &event));
}

static void records_wrap_around_the_end(void **state)
{
	size_t split = 0;
	for (uint64_t number = 0; channel->head < 8ULL * CHANNEL_CELLS; number++) {
		uint64_t start = channel->head;
		assert_true(put_event(channel, numbered(number, 0, number % 997)));
		split += start / CHANNEL_CELLS != (channel->head - 1) / CHANNEL_CELLS;
		struct latt_event event = take(NOW_NS);
		assert_int_equal(event.id, number);
		assert_int_equal(strspn(event.log.message, "x"), number % 997);
		expect_nothing(NOW_NS);
	}
	assert_true(split > 0);
}

static void a_full_channel_reports_its_drops_in_their_place(void **state)
{
	for (uint64_t number = 0; number < CHANNEL_CELLS + 5; number++)
		assert_int_equal(put(number), number < CHANNEL_CELLS);
	expect(0);
	assert_true(put(1000000));
	for (uint64_t number = 1; number < CHANNEL_CELLS; number++)
		expect(number);
	expect_loss(NOW_NS, 5);
	expect(1000000);
	expect_nothing(NOW_NS);
}

static void an_unfinished_record_is_waited_for(void **state)
{
	struct channel_claim claim;
	struct latt_event slow = numbered(1, 0, 0);
	assert_true(channel_claim(channel, record_size(&slow), &claim));
	expect_nothing(NOW_NS);
	expect_nothing(100 * NOW_NS); // Nothing is queued behind it.
	put(2);
	expect_nothing(NOW_NS);
	record_encode(&slow, &claim.space);
	channel_commit(channel, &claim);
	expect(1);
	expect(2);
}

static void a_record_that_holds_up_others_is_given_up_once(void **state)
{
	struct channel_claim claim;
	assert_true(channel_claim(channel, 200, &claim));
	channel->head = claim.position; // As if it had died even before moving the head.
	put(2);
	expect_nothing(NOW_NS);
	expect_loss(NOW_NS + NS_PER_S, 1);
	channel_commit(channel, &claim);
	expect(2);
	expect_nothing(NOW_NS);
}

static void an_overwritten_record_is_a_loss(void **state)
{
	put(1);
	put(2);
	channel->cells[0][8] ^= 1;
	expect_loss(NOW_NS, 1);
	expect(2);
}

static _Atomic int producers_left;

static void a_later_releases_kind_is_no_loss(void **state)
{
	uint64_t later[CHANNEL_CELL_SIZE / sizeof(uint64_t)] = { SCHEMA_KIND_LIMIT };
	uint64_t no_kind[CHANNEL_CELL_SIZE / sizeof(uint64_t)] = { 0 };
	assert_true(channel_put(channel, later, sizeof(later)) && put(1));
	assert_true(channel_put(channel, no_kind, sizeof(no_kind)));
	assert_true(channel_put(channel, later, sizeof(later)));
	expect(1);
	expect_loss(NOW_NS, 1);
	expect_nothing(NOW_NS);
}

static void *produce(void *producer)
{
	for (uint64_t number = 1; number <= RECORDS_EACH; number++)
		if (!put_event(channel, numbered(number, (intptr_t)producer, number % 150)))
			sched_yield();
	producers_left--;
	return NULL;
}

static void many_producers_lose_nothing_uncounted(void **state)
{
	pthread_t threads[PRODUCERS];
	producers_left = PRODUCERS;
	for (intptr_t i = 0; i < PRODUCERS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, produce, (void *)i), 0);
	uint64_t last[PRODUCERS] = { 0 }, read = 0, lost = 0;
	for (bool gone = false; !gone; sched_yield()) {
		gone = !producers_left;
		for (struct latt_event event; channel_reader_next(&reader, gone, &event);) {
			if (event.kind == LATT_EVENT_LOST) {
				lost += (uint64_t)event.lost.count;
				continue;
			}
			assert_true(event.id > last[event.time_ns]);
			assert_int_equal(strlen(event.log.message), event.id % 150);
			last[event.time_ns] = event.id;
			read++;
		}
	}
	FOR_EACH (thread, threads, PRODUCERS)
		pthread_join(*thread, NULL);
	assert_int_equal(lost, channel->lost);
	assert_int_equal(read + lost, PRODUCERS * RECORDS_EACH);
}

static void a_killed_producer_costs_at_most_its_own_record(void **state)
{
	for (uint64_t round = 0; round < 100; round++) {
		uint64_t start = channel->head;
		pid_t child = fork();
		assert_true(child >= 0);
		if (!child) {
			for (uint64_t number = 1; put_event(channel, numbered(number, 1, 900));)
				number++;
			_exit(0);
		}
		while (channel->head == start)
			sched_yield();
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);

		uint64_t next = 1;
		int64_t lost = 0;
		for (struct latt_event event; channel_reader_next(&reader, true, &event);)
			if (event.kind == LATT_EVENT_LOST)
				lost += event.lost.count;
			else
				assert_int_equal(event.id, next++);
		assert_true(lost <= 1);
		assert_true(put(round));
		expect(round);
	}
}

// Each step must come back, and may touch nothing outside the channel.
static void a_scribbled_channel_harms_neither_end(void **state)
{
	uint64_t random = 2, *words = (uint64_t *)channel;
	for (int round = 0; round < 300; round++) {
		for (uint64_t number = 0; number < 50; number++)
			put_event(channel, numbered(number, 0, 10 * number));
		words[next_random(&random) % 16] = next_random(&random) >> round % 64;
		for (uint64_t at = reader.tail; at < reader.tail + 2000; at++) {
			union mark mark = { .word = next_random(&random) };
			mark.lap = channel_lap(at);
			if (next_random(&random) % 4 == 0)
				channel->marks[at % CHANNEL_CELLS] = mark.word;
		}
		size_t events = 0;
		for (struct latt_event event; channel_reader_next(&reader, true, &event);) {
			assert_true(++events <= (size_t)2 * CHANNEL_CELLS);
			assert_true(event.kind == LATT_EVENT_LOG || event.lost.count > 0);
		}
		if (round % 30 == 0) {
			struct channel *to = new_channel();
			channel_move_finish(to, channel, channel_move_begin(to, channel));
			munmap(to, sizeof(*to));
		}
	}
}

static void switch_to(struct channel *to, uint64_t end)
{
	channel_move_finish(to, channel, end);
	munmap(channel, sizeof(*channel));
	channel = to;
	channel_reader_init(&reader, channel, read_clock);
}

static void a_move_keeps_what_is_unread_in_order(void **state)
{
	for (uint64_t number = 0; number < CHANNEL_CELLS - 2; number++) {
		put(number);
		expect(number);
	}
	put_event(channel, numbered(1, 0, 500)); // Across the end of the ring.
	channel->last_seq = 77;
	struct channel *to = new_channel();
	uint64_t end = channel_move_begin(to, channel);
	put(2); // From a producer that has not heard of the move.
	put_event(to, numbered(3, 0, 0));
	switch_to(to, end);
	assert_int_equal(channel->last_seq, 77);
	for (uint64_t number = 1; number <= 3; number++)
		expect(number);
	expect_nothing(NOW_NS);
}

static void a_move_keeps_only_unreported_losses(void **state)
{
	channel->lost = 3;
	expect_loss(NOW_NS, 3);
	for (uint64_t number = 0; number < CHANNEL_CELLS + 4; number++)
		put(number);
	struct channel *to = new_channel();
	switch_to(to, channel_move_begin(to, channel));
	for (uint64_t number = 0; number < CHANNEL_CELLS; number++)
		expect(number);
	expect_loss(NOW_NS, 4);
	expect_nothing(NOW_NS);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(records_wrap_around_the_end),
		TEST(a_full_channel_reports_its_drops_in_their_place),
		TEST(an_unfinished_record_is_waited_for),
		TEST(a_record_that_holds_up_others_is_given_up_once),
		TEST(an_overwritten_record_is_a_loss),
		TEST(a_later_releases_kind_is_no_loss),
		TEST(many_producers_lose_nothing_uncounted),
		TEST(a_killed_producer_costs_at_most_its_own_record),
		TEST(a_scribbled_channel_harms_neither_end),
		TEST(a_move_keeps_what_is_unread_in_order),
		TEST(a_move_keeps_only_unreported_losses),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
