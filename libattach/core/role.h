// What a thread is for.
#pragma once

#define ROLE_MAIN "main"
#define ROLE_APPLICATION "application"
#define ROLE_TOOL "tool"
#define ROLE_OURS "ours"

// The role that a start routine in this library suggests.
const char *role_of_library(const char *path);
