// The walkers of link maps, thread lists and strings, on loops and unmapped memory.
#include "libattach/core/link_map.h"
#include "libattach/core/rocr_objects.h"
#include "libattach/core/thread_list.h"
#include "tests/unit/fake_process.h"

struct visits {
	size_t count, limit;
	uint64_t addresses[8];
};

static bool visit_thread(void *context, uint64_t address)
{
	struct visits *visits = context;
	assert_true(visits->count < ARRAY_SIZE(visits->addresses));
	visits->addresses[visits->count++] = address;
	return visits->count != visits->limit;
}

static bool visit_library(void *context, const struct link_entry *entry)
{
	return visit_thread(context, entry->address);
}

// The lists of addresses below end in 0.
static void expect_libraries(struct fake_process *fake, enum walk_result result,
			     const uint64_t *expected)
{
	struct visits visits = { 0 };
	assert_int_equal(link_map_walk(&fake->reader, &fake->layout, visit_library, &visits),
			 result);
	assert_memory_equal(visits.addresses, expected, (visits.count + 1) * sizeof(*expected));
}

static void expect_threads(struct fake_process *fake, enum walk_result result,
			   const uint64_t *expected)
{
	struct visits visits = { 0 };
	assert_int_equal(thread_list_walk(&fake->reader, &fake->layout, visit_thread, &visits),
			 result);
	assert_memory_equal(visits.addresses, expected, (visits.count + 1) * sizeof(*expected));
}

static void damage_to_one_namespace_spares_the_others(void **state)
{
	struct fake_process *fake = *state;
	uint64_t other = fake_load(fake, 2, "other");
	uint64_t a = fake_load(fake, 0, "a"), b = fake_load(fake, 0, "b");
	const uint64_t all[] = { a, b, other, 0 };
	expect_libraries(fake, WALK_DONE, all);
	const uint64_t wrong[] = { a, b, other };
	FOR_EACH (next, wrong, ARRAY_SIZE(wrong)) {
		fake_set(fake, NEXT_OF(b), *next);
		expect_libraries(fake, WALK_BROKEN, all);
	}
	const uint64_t nowhere[] = { 1, FAKE_UNMAPPED, FAKE_BASE + sizeof(fake->memory) - 64, -8 };
	FOR_EACH (next, nowhere, ARRAY_SIZE(nowhere)) {
		fake_set(fake, NEXT_OF(b), *next);
		expect_libraries(fake, WALK_UNREADABLE, all);
	}
}

static void a_ring_with_matching_back_links_ends_too(void **state)
{
	uint64_t a = fake_load(*state, 0, "a"), b = fake_load(*state, 0, "b");
	fake_set(*state, NEXT_OF(b), a);
	fake_set(*state, PREVIOUS_OF(a), b);
	expect_libraries(*state, WALK_BROKEN, (uint64_t[]){ 0 });
}

static void a_visitor_can_stop_the_walk(void **state)
{
	struct fake_process *fake = *state;
	for (uint64_t id = 0; id < 3; id++)
		fake_load(fake, id, "a");
	struct visits visits = { .limit = 2 };
	assert_int_equal(link_map_walk(&fake->reader, &fake->layout, visit_library, &visits),
			 WALK_STOPPED);
	assert_int_equal(visits.count, 2);
}

// Link map n lies at n pages, and is followed by link map n + 1.
static bool read_endless_list(const struct reader *reader, uint64_t address, void *buffer,
			      size_t size)
{
	struct link_map map = { .l_next = (void *)(address + CPU_PAGE_SIZE),
				.l_prev = (void *)(address - CPU_PAGE_SIZE) };
	uint64_t first = CPU_PAGE_SIZE;
	memcpy(buffer, address < first ? (void *)&first : (void *)&map, size);
	return true;
}

static bool count_library(void *count, const struct link_entry *entry)
{
	return ++*(size_t *)count;
}

static void an_endless_list_meets_the_limit(void **state)
{
	size_t count = 0;
	assert_int_equal(link_map_walk(&(struct reader){ read_endless_list },
				       &(struct glibc_layout){ 0 }, count_library, &count),
			 WALK_TOO_LONG);
	assert_int_equal(count, MAX_LIBRARIES);
}

static void a_change_in_any_namespace_shows(void **state)
{
	struct fake_process *fake = *state;
	const struct r_debug adding = { .r_version = 1, .r_state = RT_ADD };
	assert_false(link_map_is_changing(&fake->reader, &fake->layout));
	fake_write(fake, fake_namespace(fake, 3) - sizeof(adding), &adding, sizeof(adding));
	assert_true(link_map_is_changing(&fake->reader, &fake->layout));

	// With version 2 only the chain counts, and it may loop.
	uint64_t debug = fake->layout.r_debug;
	fake_set(fake, debug, 2);
	fake_set(fake, debug + sizeof(adding), debug);
	assert_false(link_map_is_changing(&fake->reader, &fake->layout));
	fake_set(fake, debug + sizeof(adding), fake_namespace(fake, 3) - sizeof(adding));
	assert_true(link_map_is_changing(&fake->reader, &fake->layout));
}

static uint64_t new_thread_list(struct fake_process *fake)
{
	uint64_t head = fake_allocate(fake, 16);
	fake_write(fake, head, (uint64_t[]){ head, head }, 16);
	return head;
}

// As glibc does it: at the front.
static uint64_t add_thread(struct fake_process *fake, uint64_t head)
{
	uint64_t pthread = fake_allocate(fake, 1024), node = pthread + fake->layout.pthread_list;
	uint64_t next = read_word_or_0(&fake->reader, head);
	fake_write(fake, node, (uint64_t[]){ next, head }, 16);
	fake_set(fake, next + 8, node);
	fake_set(fake, head, node);
	return pthread;
}

static void damage_to_one_thread_list_spares_the_other(void **state)
{
	struct fake_process *fake = *state;
	uint64_t user = fake->layout.stack_user = new_thread_list(fake);
	uint64_t used = fake->layout.stack_used = new_thread_list(fake);
	expect_threads(fake, WALK_DONE, (uint64_t[]){ 0 });
	uint64_t other = add_thread(fake, used), a = add_thread(fake, user),
		 b = add_thread(fake, user);
	const uint64_t all[] = { a, b, other, 0 }, list = fake->layout.pthread_list;
	expect_threads(fake, WALK_DONE, all);
	const uint64_t wrong[] = { a + list, b + list, other + list, used };
	FOR_EACH (node, wrong, ARRAY_SIZE(wrong)) {
		fake_set(fake, b + list + 8, *node);
		expect_threads(fake, WALK_BROKEN, all);
	}
	fake_set(fake, b + list + 8, FAKE_UNMAPPED);
	expect_threads(fake, WALK_UNREADABLE, all);
	fake->layout.stack_user = 0;
	expect_threads(fake, WALK_UNREADABLE, (uint64_t[]){ other, 0 });
}

static void strings_may_end_at_unmapped_memory(void **state)
{
	struct fake_process *fake = *state;
	uint64_t end = FAKE_BASE + sizeof(fake->memory);
	char buffer[4];
	fake_write(fake, end - 6, "hello", 6);
	assert_int_equal(read_string(&fake->reader, end - 6, buffer, sizeof(buffer)), 5);
	assert_string_equal(buffer, "hel");
	assert_true(read_string_equals(&fake->reader, end - 6, "hello"));
	fake_write(fake, end - 1, "!", 1);
	assert_int_equal(read_string(&fake->reader, end - 6, buffer, sizeof(buffer)), -1);
}

// The agent reads its own memory with no net, so it must not even try.
static void a_note_outside_the_loaded_segments_is_not_read(void **state)
{
	struct fake_process *fake = *state;
	const uint32_t note[] = { 4, 2, NT_GNU_BUILD_ID, 'G' | 'N' << 8 | 'U' << 16, 0xcdab };
	uint64_t at = fake_allocate(fake, sizeof(note));
	fake_write(fake, at, note, sizeof(note));
	struct elf_segments segments = { at, 2, { { PT_LOAD }, { PT_NOTE } } };
	segments.headers[0].p_memsz = segments.headers[1].p_memsz = sizeof(note);
	char id[BUILD_ID_TEXT_SIZE];
	assert_true(elf_build_id(&fake->reader, &segments, id));
	assert_string_equal(id, "abcd");
	segments.headers[0].p_memsz--;
	assert_false(elf_build_id(&fake->reader, &segments, id));
}

static int64_t node_after_handle(struct fake_process *fake, const uint64_t members[4])
{
	uint64_t agent = fake_allocate(fake, 1024);
	fake_set(fake, agent + 16, agent);
	fake_write(fake, agent + 24, members, 4 * sizeof(*members));
	return rocr_node_of(&fake->reader, agent);
}

static void an_agents_node_is_found_in_each_layout(void **state)
{
	const uint64_t heap = 0x55d0ffda0000, cpu = 1ULL << 32;
	assert_int_equal(node_after_handle(*state, (uint64_t[]){ 2, 0, heap, 0 }), 2);
	assert_int_equal(node_after_handle(*state, (uint64_t[]){ 0, 0, heap, 7 }), 0);
	assert_int_equal(node_after_handle(*state, (uint64_t[]){ heap, heap + 8, heap + 8, 2 }), 2);
	assert_int_equal(node_after_handle(*state, (uint64_t[]){ 0, 0, 0, cpu | 1 }), 1);
	assert_int_equal(node_after_handle(*state, (uint64_t[]){ heap, heap, heap, heap }), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKE_TEST(damage_to_one_namespace_spares_the_others),
		FAKE_TEST(a_ring_with_matching_back_links_ends_too),
		FAKE_TEST(a_visitor_can_stop_the_walk),
		cmocka_unit_test(an_endless_list_meets_the_limit),
		FAKE_TEST(a_change_in_any_namespace_shows),
		FAKE_TEST(damage_to_one_thread_list_spares_the_other),
		FAKE_TEST(strings_may_end_at_unmapped_memory),
		FAKE_TEST(a_note_outside_the_loaded_segments_is_not_read),
		FAKE_TEST(an_agents_node_is_found_in_each_layout),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
