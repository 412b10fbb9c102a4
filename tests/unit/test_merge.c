// The registry, and merging the loader's lists into it.
#include <stdio.h>

#include "agent/base/arena.h"
#include "libattach/core/merge.h"
#include "tests/unit/fake_process.h"

static struct arena arena;
static bool out_of_memory;
static size_t blocks_in_use;
static uint64_t last_id;
static struct registry registry;
static char story[1024]; // Such as "library_load:2:a " for each event.

static void *allocate(size_t size)
{
	blocks_in_use += !out_of_memory;
	return out_of_memory ? NULL : arena_allocate(&arena, size);
}

static void release(void *memory, size_t size)
{
	blocks_in_use--;
	arena_release(&arena, memory, size);
}

static void publish(struct registry *from, const struct latt_event *event)
{
	bool library =
		event->kind == LATT_EVENT_LIBRARY_LOAD || event->kind == LATT_EVENT_LIBRARY_UNLOAD;
	size_t used = strlen(story);
	snprintf(story + used, sizeof(story) - used, "%s%s:%lu%s%s ", event->replayed ? "*" : "",
		 schema_events[event->kind].name, event->id, library ? ":" : "",
		 library ? event->library.path : "");
}

static void publish_replayed(void *context, const struct latt_event *event)
{
	publish(&registry, event);
}

static uint64_t new_id(struct registry *from)
{
	return ++last_id;
}

static void expect_story(const char *expected)
{
	assert_string_equal(story, expected);
	story[0] = '\0';
}

static void merge(struct fake_process *fake, enum walk_result result, const char *expected)
{
	struct merge_source source = { &fake->reader, &fake->layout, "exe" };
	assert_int_equal(merge_libraries(&registry, &source, 1), result);
	expect_story(expected);
}

static int set_up(void **state)
{
	static const struct registry_hooks hooks = { allocate, release, publish, new_id };
	arena_deinit(&arena);
	registry = (struct registry){ .hooks = &hooks };
	last_id = 0;
	out_of_memory = false;
	fake_set_up(state);
	fake_load(*state, 0, "");
	merge(*state, WALK_DONE, "namespace_create:1 library_load:2:exe ");
	return 0;
}

static void only_changes_are_reported(void **state)
{
	merge(*state, WALK_DONE, "");
	uint64_t a = fake_load(*state, 0, "a");
	fake_load(*state, 0, "b");
	merge(*state, WALK_DONE, "library_load:3:a library_load:4:b ");
	fake_unload(*state, a);
	fake_load(*state, 0, "c");
	merge(*state, WALK_DONE, "library_unload:3:a library_load:5:c ");
	merge(*state, WALK_DONE, "");
}

static void a_reused_link_map_is_a_new_library(void **state)
{
	uint64_t map = fake_load(*state, 0, "a");
	merge(*state, WALK_DONE, "library_load:3:a ");
	fake_set(*state, map + offsetof(struct link_map, l_addr), FAKE_UNMAPPED);
	merge(*state, WALK_DONE, "library_unload:3:a library_load:4:a ");
}

static void namespaces_and_tls_bracket_their_libraries(void **state)
{
	struct fake_process *fake = *state;
	size_t blocks_before = blocks_in_use;
	uint64_t map = fake_load(fake, 2, "a"), tls = map + fake->layout.link_map_tls_image;
	fake_set(fake, tls + LINK_MAP_TLS_IMAGE_TO_SIZE, 24);
	fake_set(fake, tls + LINK_MAP_TLS_IMAGE_TO_MODULE, 5);
	merge(fake, WALK_DONE, "namespace_create:3 library_load:4:a tls_module:5 ");
	const struct latt_event *birth =
		&registry_find(&registry, LATT_EVENT_TLS_MODULE, map)->birth;
	assert_true(birth->tls.module == 5 && birth->tls.size == 24 && birth->tls.library == 4);
	fake_unload(fake, map);
	merge(fake, WALK_DONE, "library_unload:4:a namespace_destroy:3 ");
	assert_null(registry_find(&registry, LATT_EVENT_TLS_MODULE, map));
	assert_int_equal(blocks_in_use, blocks_before);
}

static void a_damaged_list_reports_no_deaths(void **state)
{
	uint64_t a = fake_load(*state, 0, "a"), b = fake_load(*state, 0, "b");
	merge(*state, WALK_DONE, "library_load:3:a library_load:4:b ");
	fake_set(*state, NEXT_OF(a), FAKE_UNMAPPED);
	merge(*state, WALK_UNREADABLE, "");
	fake_set(*state, NEXT_OF(a), b);
	merge(*state, WALK_DONE, "");
}

static void a_replay_is_the_living_in_causal_order(void **state)
{
	registry_add(&registry, &(struct latt_event){ LATT_EVENT_THREAD_START }, 7);
	struct object *key =
		registry_add(&registry, &(struct latt_event){ LATT_EVENT_KEY_CREATE }, 7);
	registry_add(&registry, &(struct latt_event){ LATT_EVENT_KEY_CREATE }, 8);
	registry_remove(&registry, key, 1);
	fake_load(*state, 1, "a");
	merge(*state, WALK_DONE,
	      "thread_start:3 key_create:4 key_create:5 key_delete:4 namespace_create:6 "
	      "library_load:7:a ");
	registry_replay(&registry, publish_replayed, NULL);
	expect_story("*namespace_create:1 *namespace_create:6 *library_load:2:exe "
		     "*library_load:7:a *key_create:5 *thread_start:3 ");
}

static void objects_that_share_a_bucket_stay_apart(void **state)
{
	const uint64_t count = 8ULL * REGISTRY_BUCKETS;
	for (uint64_t i = 0; i < count; i++)
		registry_add(&registry, &(struct latt_event){ LATT_EVENT_KEY_CREATE }, i);
	for (uint64_t i = 0; i < count; i += 2)
		registry_remove(&registry, registry_find(&registry, LATT_EVENT_KEY_CREATE, i), 1);
	story[0] = '\0';
	for (uint64_t i = 0; i < count; i++) {
		const struct object *object = registry_find(&registry, LATT_EVENT_KEY_CREATE, i);
		assert_int_equal(object ? object->birth.id : 0, i % 2 ? i + 3 : 0);
	}
}

static void running_out_of_memory_is_told(void **state)
{
	out_of_memory = true;
	fake_load(*state, 0, "a");
	merge(*state, WALK_DONE, "lost:0 ");
	assert_true(registry.overflowed);
	out_of_memory = false;
	merge(*state, WALK_DONE, "library_load:3:a ");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, fake_tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_changes_are_reported),
		TEST(a_reused_link_map_is_a_new_library),
		TEST(namespaces_and_tls_bracket_their_libraries),
		TEST(a_damaged_list_reports_no_deaths),
		TEST(a_replay_is_the_living_in_causal_order),
		TEST(objects_that_share_a_bucket_stay_apart),
		TEST(running_out_of_memory_is_told),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
