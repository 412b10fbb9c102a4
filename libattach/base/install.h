// Our own files. They lie beside liblateattach, in a build tree and under any prefix alike.
#pragma once

#include "libattach/base/error.h"

// `name` is relative to our private directory. The result is to be freed.
struct latt_error *install_path(const char *name, char **ret);
