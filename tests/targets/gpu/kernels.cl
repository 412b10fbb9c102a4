// See job.h.
#define KERNEL(name)                                                                               \
	kernel void name(ulong magic, global ulong *sum, ulong amount, global volatile ulong *gate) \
	{                                                                                          \
		while (gate && *gate)                                                              \
			;                                                                          \
		__atomic_fetch_add(sum, amount, __ATOMIC_SEQ_CST);                                 \
	}

KERNEL(north)
KERNEL(east)
KERNEL(south)
KERNEL(_Z4westPmm)
