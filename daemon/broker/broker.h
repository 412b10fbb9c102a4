// A worker's broker: the process that keeps the privilege to use BPF, which the worker gives up.
#pragma once

#include "daemon/identity.h"

// Forks it, if we have that privilege and `identity` lacks it. It ends when we do. There must be no
// other thread. Without a broker, a watch compares snapshots and says so.
void broker_start(const struct identity *identity);
