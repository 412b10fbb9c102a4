// SDT notes come from a target's file, so any bytes may stand there.
#include <elf.h>

#include "libattach/core/sdt.h"
#include "tests/unit/unit.h"

#define BIAS 0x70000000

static const struct note {
	Elf64_Nhdr header;
	char owner[8];
	uint32_t words[6]; // The probe, the base and the semaphore: the low half first.
	char strings[16];
} good = { { 8, 40, 3 }, "stapsdt", { 0x1100, 0, 0x2000, 0, 0x4000 }, "shop\0sale\0008@%ax" };

static size_t count;
static struct sdt_probe last;

static bool keep(void *context, const struct sdt_probe *probe)
{
	count++;
	last = *probe;
	assert_in_range(strlen(probe->arguments), 0, sizeof(good));
	return true;
}

static enum walk_result walk(const void *notes, size_t size, uint64_t base)
{
	count = 0;
	return sdt_walk(&(struct sdt_section){ .size = size, .base = base },
			copy_to_edge(notes, size), BIAS, keep, NULL);
}

static void a_probe_is_read(void **state)
{
	assert_int_equal(walk(&good, sizeof(good), 0x2000), WALK_DONE);
	assert_int_equal(count, 1);
	assert_string_equal(last.provider, "shop");
	assert_string_equal(last.name, "sale");
	assert_string_equal(last.arguments, "8@%ax");
	assert_int_equal(last.address, BIAS + 0x1100);
	assert_int_equal(last.semaphore, BIAS + 0x4000);
}

static void a_prelinked_object_moves_its_probes(void **state)
{
	struct note note = good;
	note.words[4] = 0;
	assert_int_equal(walk(&note, sizeof(note), 0x32000), WALK_DONE);
	assert_int_equal(last.address, BIAS + 0x31100);
	assert_int_equal(last.semaphore, 0);
}

static void other_notes_are_passed_over(void **state)
{
	struct note notes[] = { good, good, good };
	notes[0].header.n_type = 1;
	notes[1].owner[0] = 'x';
	assert_int_equal(walk(notes, sizeof(notes), 0), WALK_DONE);
	assert_int_equal(count, 1);
}

static void every_truncation_is_noticed(void **state)
{
	struct note notes[] = { good, good };
	for (size_t size = sizeof(good) + 1; size < sizeof(notes); size++) {
		assert_int_equal(walk(notes, size, 0), WALK_BROKEN);
		assert_int_equal(count, 1);
	}
	for (notes[0].header.n_descsz = 0; notes[0].header.n_descsz < 40;
	     notes[0].header.n_descsz++)
		assert_int_equal(walk(notes, sizeof(good), 0), WALK_BROKEN);
}

static void damage_stays_within_the_notes(void **state)
{
	uint64_t seed = 1;
	for (int round = 0; round < 100000; round++) {
		struct note notes[] = { good, good };
		for (int i = 0; i < 3; i++)
			((char *)notes)[next_random(&seed) % sizeof(notes)] =
				(char)next_random(&seed);
		walk(notes, sizeof(notes), 0);
		assert_in_range(count, 0, ARRAY_SIZE(notes));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_probe_is_read),
		cmocka_unit_test(a_prelinked_object_moves_its_probes),
		cmocka_unit_test(other_notes_are_passed_over),
		cmocka_unit_test(every_truncation_is_noticed),
		cmocka_unit_test(damage_stays_within_the_notes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
