// A tool with more initial-exec TLS than any process has to spare.
#include <lateattach/tool.h>

static __thread volatile char block[1 << 16] __attribute__((tls_model("initial-exec")));

int latt_tool_init(struct latt_tool *tool)
{
	return block[0];
}
