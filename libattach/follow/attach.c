// latt_attach(): to one program, or with LATT_FOLLOW to all that come of it.
#include "libattach/attachment/attach.h"
#include "libattach/base/opts.h"
#include "libattach/follow/follower.h"
#include "proto/descriptor.h"

struct latt_error *latt_attach(struct latt_process *process, const char *const *tools,
			       size_t tool_count, const struct latt_opts *given,
			       struct latt_attachment **ret)
{
	struct latt_opts opts;
	TRY(opts_read(given,
		      LATT_ASSUME_SECCOMP_OK | LATT_KEEP | LATT_EXACT | LATT_ISOLATE | LATT_FOLLOW,
		      &opts));
	if (tool_count > MAX_TOOLS)
		return error_create(LATT_ERROR_INVALID, "%d tools are the limit; name fewer",
				    MAX_TOOLS);
	if (tool_count ? !tools : opts.flags & LATT_KEEP)
		return error_create(LATT_ERROR_INVALID, "there is no tool to start; name one");
	return (opts.flags & LATT_FOLLOW ? follower_attach : attach_to_one)(process, tools,
									    tool_count, &opts, ret);
}
