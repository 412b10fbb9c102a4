// Where members are in the application's own code, and which of those places are odd.
//
// A thread's place is the path to its last frame of the application's, short of any runtime. So
// ranks that spin anywhere within one call of MPI's are in one place, and a runtime's own threads
// are in none. A thread that runs the application's code moves, so there only the function counts.
#pragma once

#include "cli/merge/group.h"

// Appends a finding for each place of the main threads to `places`, and for the odd ones of any
// threads to `odd`. The likeliest cause of a hang comes first.
void places_write(struct group *group, struct json_object *places, struct json_object *odd);
