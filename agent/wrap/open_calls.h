// Learning when a call returns, with no prototype and no frame of our own.
//
// The return address is swapped for a stub that stands for that address alone, and for good. So a
// return, an exception, a longjmp and a switch of stacks all work with no state of ours. The
// thread's stack of open calls is only for telling the hooks. All of this is async-signal-safe.
#pragma once

#include "agent/base/thread_state.h"
#include "agent/wrap/chains.h"

// Marks the thread as being in our handlers. Returns false if it is already, further up the stack.
bool open_calls_begin(struct thread_state *state, struct call_frame *frame);
void open_calls_end(struct thread_state *state);

// Closes the calls that this one shows to have been left, and gives it an entry. That counts only
// after open_calls_push(). Returns NULL if the stack is full.
struct open_call *open_calls_prepare(struct thread_state *state, struct call_frame *frame);
// Returns false if there is no stub to be had.
bool open_calls_push(struct thread_state *state, struct call_frame *frame);

// The address that a stub stands for; any other as it is.
void *open_calls_real_address(void *return_address);

// As the calling thread ends.
void open_calls_abandon(void);

void on_call_return(struct call_frame *frame);
