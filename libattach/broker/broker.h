// The broker keeps the privilege to use BPF for a watcher that has none, and does not trust it.
// These two calls are for lateattachd, and no part of the library's interface.
#pragma once

#include <stdint.h>

#pragma GCC visibility push(default)

// Serves watches of one process until `socket`, a SOCK_SEQPACKET, is closed at its other end. Our
// effective ids and our groups must be the watcher's, and its effective `capabilities` must be
// among ours. The process should exit when this returns.
void latt_broker_serve(int socket, int pidfd, uint64_t capabilities);

// Takes that other end. From now on latt_watch() asks there if it lacks the privilege itself. Call
// it before there are threads.
void latt_broker_use(int socket);

#pragma GCC visibility pop
