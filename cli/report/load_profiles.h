// Reading profiles from files, and merging them, on all cores.
#pragma once

#include "cli/message.h"
#include "profile/profile.h"

// NULL ends the paths. It reports the first file that fails, and then returns NULL. The result does
// not depend on the number of cores.
struct profile *load_profiles(const char *const *paths);
