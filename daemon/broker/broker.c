#include "daemon/broker/broker.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "daemon/control.h"
#include "daemon/credentials.h"
#include "libattach/base/scope.h"
#include "libattach/broker/broker.h"

#define FOR_BPF (1ULL << CAP_BPF | 1ULL << CAP_PERFMON)
// Classic uprobes need it, and so does any perf event where Debian's perf_event_paranoid is 3.
#define FOR_PERF (1ULL << CAP_SYS_ADMIN)

static _Noreturn void serve(int socket, const struct identity *identity, uint64_t held)
{
	prctl(PR_SET_NAME, "lateattach-bpf");
	close(CONTROL_FD);
	if (!credentials_borrow(identity, FOR_BPF | FOR_PERF))
		_exit(EXIT_FAILURE);
	latt_broker_serve(socket, TARGET_FD, identity->capabilities & held);
	_exit(EXIT_SUCCESS);
}

void broker_start(const struct identity *identity)
{
	uint64_t held = credentials_capabilities();
	int ends[2];
	if (identity->for_rule || !capabilities_allow_bpf(held) ||
	    capabilities_allow_bpf(identity->capabilities & held) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return;
	if (fork() == 0) {
		close(ends[0]);
		serve(ends[1], identity, held);
	}
	close(ends[1]);
	latt_broker_use(ends[0]);
}
