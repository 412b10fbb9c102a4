// Whether anyone but root and our own user could change what a path leads to.
#pragma once

#include "daemon/rules/rule.h"

// Checks the file and each directory and symbolic link on the way to it. What passes cannot be
// swapped by anyone else afterwards, so the caller may go on to use the path.
bool trust_check(const char *path, int line, struct rule_fault *fault);
