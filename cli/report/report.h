// `report FILE...`: finding what kind of recording the files hold, and who reads that kind.
#pragma once

#include "cli/command.h"

#define REPORT_HEAD_SIZE 4096

struct report_kind {
	const char *name; // As in "a trace".
	// `head` is the beginning of the file, and has a NUL after it. A directory's is empty.
	bool (*recognises)(const char *path, const char *head, size_t size);
	// For command->files, which are all of this kind. It calls output_begin(), and reports
	// failure.
	enum exit_status (*run)(const struct command *command, struct output *output);
};

extern const struct report_kind report_merged, report_traces, report_profiles;

enum exit_status report_run(const struct command *command, struct output *output);
