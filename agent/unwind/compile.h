// Running a function's call frame instructions up to one address, and making a rule of the result.
#pragma once

#include "agent/unwind/eh_frame.h"
#include "agent/unwind/rule.h"

struct rule rule_compile(const struct frame_entry *entry, uint64_t pc);
