#include "daemon/credentials.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "libattach/base/scope.h"

// A user's own daemon cannot set its groups. They will do if the caller has them all, as one does
// who has joined another since the daemon started.
static bool take_groups(const struct identity *identity)
{
	if (setgroups(identity->group_count, identity->groups) == 0)
		return true;
	AUTO_FREE char *status = identity_read_status(getpid());
	struct identity own;
	if (!status || !identity_from_status(status, &own))
		return false;
	bool will_do = identity_has_groups_of(identity, &own);
	identity_deinit(&own);
	errno = EPERM;
	return will_do;
}

uint64_t credentials_capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	syscall(SYS_capget, &header, sets);
	return (uint64_t)sets[1].permitted << 32 | sets[0].permitted;
}

static bool narrow_capabilities(uint64_t wanted)
{
	uint64_t kept = wanted & credentials_capabilities();
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	const struct __user_cap_data_struct sets[] = {
		{ .effective = (uint32_t)kept, .permitted = (uint32_t)kept },
		{ .effective = (uint32_t)(kept >> 32), .permitted = (uint32_t)(kept >> 32) },
	};
	return syscall(SYS_capset, &header, sets) == 0;
}

// Each change of ids resets dumpability to the system's default. Until the last step we still hold
// capabilities that the user lacks, which keeps the user out as well.
static bool become(const struct identity *identity, const uid_t uids[3], uint64_t capabilities)
{
	const gid_t *gids = identity->gids;
	return prctl(PR_SET_DUMPABLE, 0L) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
	       prctl(PR_SET_KEEPCAPS, 1L) == 0 && take_groups(identity) &&
	       setresgid(gids[0], gids[1], gids[2]) == 0 &&
	       setresuid(uids[0], uids[1], uids[2]) == 0 && prctl(PR_SET_DUMPABLE, 0L) == 0 &&
	       narrow_capabilities(capabilities);
}

bool credentials_take(const struct identity *identity)
{
	return become(identity, identity->uids, identity->capabilities);
}

bool credentials_borrow(const struct identity *identity, uint64_t more)
{
	const uid_t uids[] = { getuid(), identity->uids[1], getuid() };
	return become(identity, uids, identity->capabilities | more);
}
