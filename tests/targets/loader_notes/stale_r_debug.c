// Naming _r_debug gives the program a copy of it. Prints whether that agrees with the original.
#include "loader_notes/r_brk.h"

int main(void)
{
	puts(_r_debug.r_state == live_r_debug()->r_state ? "same" : "different");
	return 0;
}
