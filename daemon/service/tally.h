// What the methods share that count with a bundled tool, and stream pieces of a profile.
#pragma once

#include "daemon/service/method.h"

// clang-format off
#define PARAMETERS_TALLY PARAMETERS_PROCESS, PARAMETER_SECCOMP, PARAMETER_FOLLOW, \
	{ "limit", json_type_int, .counts = true }
// clang-format on

// These serve as a method's `run` and `code`.
struct json_object *tally_begin(struct call *call, const char *tool);
struct json_object *tally_code(const char *tool);
