// The engine's part in latt_on_each_thread(): borrowing each thread that the agent names.
#pragma once

#include "libattach/visit/visit.h"

// Follows OP_START. The tools run by then, so nothing here fails the attach: the agent reports each
// thread that was not reached, with our reason if we get to give one.
void each_thread_borrow(struct visit *visit);
