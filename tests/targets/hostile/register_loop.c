// Spins with a pattern in each general and vector register, the flags, the rounding modes, the red
// zone and errno, and checks them all.
#include <errno.h>
#include <stddef.h>
#include <string.h>

#include "hostile/hostile.h"

#define SPINS 200000
#define ALL_STATUS_FLAGS 0x8d5
#define DIRECTION_FLAG 0x400

// register_spin.S has the same layout.
struct machine {
	uint64_t counter, general[14], flags, red_zone[16];
	uint8_t vectors[32][64];
	uint16_t masks[8];
	uint32_t mxcsr;
	uint16_t x87_control;
	int64_t x87_top;
};

_Static_assert(offsetof(struct machine, x87_top) == 2328, "register_spin.S must agree");

void register_spin(const struct machine *before, struct machine *after, int vector_bytes);

static int vector_bytes;

void hostile_begin(void)
{
	vector_bytes = __builtin_cpu_supports("avx512f") ? 64
		       : __builtin_cpu_supports("avx")	 ? 32
							 : 16;
}

#define SAME(member) (memcmp(&before.member, &after.member, sizeof(before.member)) == 0)

void hostile_step(void)
{
	static __thread uint32_t random_state;
	struct machine before, after;
	for (size_t i = 0; i < sizeof(before); i++) {
		random_state = random_state * 1664525 + 1013904223;
		((uint8_t *)&before)[i] = random_state >> 24;
	}
	before.counter = SPINS;
	before.flags &= ALL_STATUS_FLAGS | DIRECTION_FLAG;
	before.mxcsr = 0x7f80;	     // Round toward zero.
	before.x87_control = 0x0b7f; // Round up.

	errno = EDOM;
	register_spin(&before, &after, vector_bytes);
	CHECK(errno == EDOM);

	after.flags &= ALL_STATUS_FLAGS | DIRECTION_FLAG;
	CHECK(SAME(general));
	CHECK(SAME(flags));
	CHECK(SAME(red_zone));
	CHECK(SAME(mxcsr) && SAME(x87_control) && SAME(x87_top));
	CHECK(vector_bytes < 64 || SAME(masks));
	for (int i = 0; i < (vector_bytes == 64 ? 32 : 16); i++)
		CHECK(memcmp(before.vectors[i], after.vectors[i], vector_bytes) == 0);
}
