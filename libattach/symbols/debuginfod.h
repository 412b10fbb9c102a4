// Debug files from the servers in DEBUGINFOD_URLS. libdebuginfod brings in libcurl, so it is loaded
// only when that is set.
#pragma once

#include "libattach/symbols/module_elf.h"

// Returns a descriptor, or -1. Sets `fault` if a server might have had the file.
int debuginfod_download(struct build_id id, int64_t deadline_ns, const char **fault);
