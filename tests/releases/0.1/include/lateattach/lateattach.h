/** @file
 * liblateattach: inspect a running process, load libraries into it, and run tools in it.
 *
 * A call that can fail returns NULL on success, or an error that the caller must destroy. Outputs
 * come last, and are set only on success. What a call gives through `ret` is the caller's, to be
 * passed to the destroy or close function of its type. The library never prints and never exits.
 *
 * Different objects may be used from different threads at once; each one, by one thread at a time.
 * Nothing here is async-signal-safe.
 *
 * latt_stacks(), latt_load(), latt_attach(), latt_tally(), latt_doctor() and latt_process_start()
 * may trace the target for a moment, so meanwhile no other thread of the caller may wait for "any
 * child". With LATT_FOLLOW, and for a latt_profile() by ptrace, that holds for every thread until
 * the attachment is closed.
 *
 * Structures that the library returns grow at their end, unless they say otherwise. Option
 * structures begin with their size, may be NULL, and take zero to mean the default. A time has its
 * unit in its name, and a size is in bytes unless it says otherwise. A string that holds one of
 * several words may get further ones.
 */
#ifndef LATEATTACH_LATEATTACH_H
#define LATEATTACH_LATEATTACH_H

#include <lateattach/attach.h>
#include <lateattach/bindings.h>
#include <lateattach/doctor.h>
#include <lateattach/inspect.h>
#include <lateattach/print.h>
#include <lateattach/process.h>
#include <lateattach/profile.h>
#include <lateattach/select.h>
#include <lateattach/stacks.h>
#include <lateattach/watch.h>

#endif
