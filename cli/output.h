// Where results go: standard output, or the file of -o.
#pragma once

#include "cli/message.h"

struct output {
	FILE *stream;
	const char *path; // NULL for standard output.
	bool created;	  // There was no such file before.
	bool begun;
	char buffer[32768]; // Fewer writes than with stdio's own.
};

// An existing file keeps its content until output_begin(), so a failed command costs nothing.
enum exit_status output_open(struct output *output, const char *path);
// Likewise. The stream only holds the directory's descriptor.
enum exit_status output_open_directory(struct output *output, const char *path);
// In place of standard output.
void output_use_stderr(struct output *output);
enum exit_status output_begin(struct output *output);

// Reports that a write failed with this errno value.
enum exit_status output_failure(const struct output *output, int number);

// Returns `status`, unless that was success and something could not be written.
enum exit_status output_close(struct output *output, enum exit_status status);
