// A tool whose constructor says "loading" on the program's output, and then waits until
// someone opens the FIFO that the variable GATE names.
#include <lateattach/tool.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((constructor)) static void construct(void)
{
	puts("loading");
	FILE *gate = fopen(getenv("GATE"), "re");
	if (gate)
		fclose(gate);
}

int latt_tool_init(struct latt_tool *tool)
{
	return 0;
}
