#include "waits.h"

int main(void)
{
	target_begin();
	CHECK(prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) == 0);
	return echo();
}
