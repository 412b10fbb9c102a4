#include "libattach/tally/subject.h"

#include <stdio.h>
#include <string.h>

#include "libattach/attachment/memory_cap.h"
#include "proto/macros.h"

#define REPORT_EVERY_MS 500

// clang-format off
static const struct subject subjects[] = {
	{ "heap", LABELS_OF_BLOCKS, 3,
	  { { "alloc_objects", "count" }, { "alloc_space", "bytes" }, { "inuse_objects", "count" },
	    { "inuse_space", "bytes" }, { "peak_space", "bytes" }, { PROFILE_GROWTH, "bytes" } } },
	{ "io", LABELS_OF_FILES, 1,
	  { { "calls", "count" }, { "time", "nanoseconds" }, { "read", "bytes" },
	    { "written", "bytes" } } },
	{ "locks", LABELS_OF_LOCKS, 1, { { "contentions", "count" }, { "delay", "nanoseconds" } } },
	{ "functions", LABELS_OF_FUNCTIONS, 1, { { "calls", "count" }, { "time", "nanoseconds" } } },
};
// clang-format on

static struct latt_error *describe_functions(const struct latt_tally_opts *opts, FILE *stream)
{
	const char *route = opts->route ?: "wrappers";
	if (!opts->functions || !*opts->functions)
		return error_create(LATT_ERROR_INVALID, "name the functions, as in 'MPI_*,read'");
	if (strcmp(route, "instrumentation") == 0) {
		fputs(",instrumentation", stream);
		return NULL;
	}
	if (strcmp(route, "wrappers") != 0 && strcmp(route, "entries") != 0)
		return error_create(LATT_ERROR_INVALID,
				    "'%s' is no way to see calls; use wrappers, entries, "
				    "instrumentation or uprobes",
				    route);
	fputs(strcmp(route, "entries") ? ",match=" : ",entries,match=", stream);
	for (const char *at = opts->functions; *at; at++)
		fputc(*at == ',' ? '+' : *at, stream);
	return NULL;
}

static struct latt_error *describe(const struct latt_tally_opts *opts,
				   const struct subject *subject, FILE *stream)
{
	bool keeps = opts->flags & LATT_KEEP, snaps = opts->flags & LATT_TALLY_SNAPSHOT;
	if (subject->labels != LABELS_OF_BLOCKS && (snaps || opts->every_ms || opts->sample_bytes))
		return error_create(LATT_ERROR_INVALID, "only heap samples, and takes snapshots");
	if (keeps + snaps + (opts->every_ms > 0) > 1)
		return error_create(LATT_ERROR_INVALID,
				    "--keep, --snapshot and --every are separate steps; give one");
	if (opts->limit_bytes && opts->limit_bytes < MEMORY_CAP_LEAST)
		return error_create(LATT_ERROR_INVALID, "the limit is too low; give 2M or more");
	fprintf(stream, "%s:", subject->tool);
	if (snaps)
		fputs("snapshot", stream);
	else
		fprintf(stream, "report_ms=%d", keeps ? 0 : REPORT_EVERY_MS);
	if (opts->limit_bytes)
		fprintf(stream, ",limit=%lu", opts->limit_bytes);
	if (opts->every_ms)
		fprintf(stream, ",every_ms=%lu", opts->every_ms);
	if (opts->sample_bytes > 1)
		fprintf(stream, ",sample=%lu", opts->sample_bytes);
	return subject->labels == LABELS_OF_FUNCTIONS ? describe_functions(opts, stream) : NULL;
}

struct latt_error *subject_choose(const struct latt_tally_opts *opts, const struct subject **ret,
				  struct subject_tool *tool_ret)
{
	FOR_EACH (subject, subjects, opts->tool ? ARRAY_SIZE(subjects) : 0) {
		if (strcmp(subject->tool, opts->tool) != 0)
			continue;
		*ret = subject;
		*tool_ret = (struct subject_tool){ "" };
		// What does not fit is too long for a tool in any case, and is refused there.
		FILE *stream = fmemopen(tool_ret->text, sizeof(tool_ret->text) - 1, "w");
		if (!stream)
			return error_no_memory();
		struct latt_error *error = describe(opts, subject, stream);
		fclose(stream);
		return error;
	}
	return error_create(LATT_ERROR_INVALID, "name the tool: heap, io, locks or functions");
}
