// Becoming someone, for good.
#pragma once

#include "daemon/identity.h"

// Afterwards the process has those ids and groups, those of the capabilities that it had, and no
// way to gain more; and only a privileged one can trace it. Returns false with errno set. There
// must be no other thread.
bool credentials_take(const struct identity *identity);

// Likewise, but with `more` capabilities. The real and saved user ids stay ours, so that the user
// cannot signal the process.
bool credentials_borrow(const struct identity *identity, uint64_t more);

// Those that we have now.
uint64_t credentials_capabilities(void);
