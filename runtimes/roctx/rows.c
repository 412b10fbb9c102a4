// Recognising ROCTx.
#include "libattach/core/runtime.h"

static const struct runtime_row rows[] = {
	{ "roctx", "roctx", "roctxRangePushA", .state = runtime_state_by_constructor,
	  .version_in_file_name = true },
	{ 0 },
};
RUNTIME_ROWS(rows);
