// `report` on profiles.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/labels/in_profile.h"
#include "cli/options.h"
#include "cli/report/load_profiles.h"
#include "cli/report/present.h"
#include "cli/report/report.h"
#include "profile/merge.h"
#include "profile/question.h"

// Whether the first line that is no comment ends in a number, or goes on past what we have.
static bool looks_folded(const char *head, size_t size)
{
	const char *line = head + strspn(head, "\xef\xbb\xbf \t\r\n");
	while (*line == '#') {
		line += strcspn(line, "\r\n");
		line += strspn(line, " \t\r\n");
	}
	size_t length = strcspn(line, "\r\n");
	if (line + length == head + REPORT_HEAD_SIZE)
		return true;
	while (length && strchr(" \t", line[length - 1]))
		length--;
	return length && line[length - 1] >= '0' && line[length - 1] <= '9';
}

static bool recognises(const char *path, const char *head, size_t size)
{
	const struct profile_format *format = profile_format_of_path(path);
	bool is_named = format && (format->write == profile_write_pprof ||
				   format->write == profile_write_folded);
	// The second is how a pprof file without gzip begins: with a type, or with its time.
	bool is_pprof = strncmp(head, "\x1f\x8b", 2) == 0 ||
			(size > 2 && ((head[0] == '\n' && head[2] == '\b') ||
				      (head[0] == 'H' && head[1] & 0x80)));
	bool is_json = options_path_is_json(path);
	return size && (is_named || is_pprof || (!is_json && looks_folded(head, size)));
}

static enum exit_status subtract_base(struct profile *profile, const char *path)
{
	AUTO_PROFILE struct profile *base = load_profiles((const char *const[]){ path, NULL });
	if (!base)
		return EXIT_FAILED;
	if (profile_is_difference(profile) || profile_is_difference(base))
		return FAIL(EXIT_FAILED, "one of the files is a difference already; compare the "
					 "profiles that it was made from");
	if (!base->magnitudes[0] && !base->magnitudes[base->shown])
		return FAIL(EXIT_FAILED, "%s has no samples to compare with; record it again",
			    path);
	return profile_merge_base(profile, base) ? EXIT_DONE
						 : FAIL(EXIT_FAILED,
							"%s measures nothing that the others do; "
							"compare profiles of one kind",
							path);
}

// A difference is known by the base's samples, of which a filter may have left none.
static void keep_a_difference(struct profile *profile)
{
	if (profile_is_difference(profile))
		return;
	struct profile_label label = profile_make_label(profile, PROFILE_BASE_LABEL, "true");
	profile_add(profile, &(struct profile_sample){ 0, NULL, 1, &label,
						       (int64_t[PROFILE_MAX_TYPES]){ 0 } });
}

static bool has_grown(const char *what, int64_t growth, int64_t whole, double limit)
{
	if (100 * (double)growth <= limit * (double)whole)
		return false;
	if (whole)
		message("%s has grown by %.1f%% of the base's total, which is above %g%%", what,
			100 * (double)growth / (double)whole, limit);
	else
		message("%s has grown from nothing, which is above %g%%", what, limit);
	return true;
}

// Two recordings of one length have much the same total, so each function counts too.
static enum exit_status gate(const struct profile *profile, double limit)
{
	AUTO_JSON struct json_object *flat = profile_view(profile, &(struct profile_view){ 0 });
	if (!flat)
		message_out_of_memory();
	int64_t whole = json_member_int(flat, "base_total");
	bool failed = has_grown("the total", json_member_int(flat, "total") - whole, whole, limit);
	FOR_EACH_JSON (entry, json_member(flat, "entries"))
		failed |= has_grown(json_member_text(entry, "function"),
				    json_member_int(entry, "self") -
					    json_member_int(entry, "base_self"),
				    whole, limit);
	return failed ? EXIT_FAILED : EXIT_DONE;
}

static enum exit_status read_limit(const struct command *command, double *ret)
{
	const char *text = json_member_text(command->request, "fail_above");
	if (!text)
		return EXIT_DONE;
	char *end;
	*ret = strtod(text, &end);
	if (end == text || !isfinite(*ret) || *ret < 0 || (*end && strcmp(end, "%") != 0))
		return FAIL(EXIT_USAGE, "'%s' is not a percentage; write it as 5 or 2.5", text);
	return json_member(command->request, "diff")
		       ? EXIT_DONE
		       : FAIL(EXIT_USAGE,
			      "--fail-above needs a profile to compare with; add --diff");
}

static bool has_function(const struct profile *profile, const regex_t *pattern)
{
	for (uint32_t frame = 0; frame < profile->frames.count; frame++)
		if (regexec(pattern, profile_function(profile, frame), 0, NULL, 0) == 0)
			return true;
	return false;
}

static enum exit_status answer(const struct question *question, const struct command *command,
			       struct output *output)
{
	double limit = 0;
	if (read_limit(command, &limit))
		return EXIT_USAGE;
	AUTO_PROFILE struct profile *whole = load_profiles((const char *const *)command->files);
	if (!whole)
		return EXIT_FAILED;
	const char *base = json_member_text(command->request, "diff");
	enum exit_status status = base ? subtract_base(whole, base) : EXIT_DONE;
	status = status ?: present_choose_value(whole, command);
	if (status || whole->fault)
		return status
			       ?: FAIL(EXIT_FAILED, "cannot compare with %s: %s", base,
				       whole->fault);
	AUTO_PROFILE struct profile *profile = profile_filter(whole, &question->filter);
	if (!profile)
		message_out_of_memory();
	// A gate whose pattern is out of date would pass for ever.
	if (question->filter.focus && !profile->stacks.count)
		return FAIL(EXIT_FAILED, "no function matches '%s'; --all lists them",
			    json_member_text(command->request, "focus"));
	if (question->view.chosen && !has_function(profile, question->view.chosen))
		return FAIL(EXIT_FAILED, "no function matches '%s'; --all lists them",
			    json_member_text(command->request, "callers")
				    ?: json_member_text(command->request, "callees"));
	if (json_member(command->request, "by")) {
		struct timeline *timeline = timeline_create(command);
		profile_labels_read(profile, timeline);
		status = timeline_present(timeline, NULL, output);
		timeline_destroy(timeline);
		return status;
	}
	if (profile_is_difference(whole))
		keep_a_difference(profile);
	status = present_profile(profile, &question->view, command, output);
	return status || !json_member(command->request, "fail_above") ? status
								      : gate(profile, limit);
}

static enum exit_status run(const struct command *command, struct output *output)
{
	const char *callers = json_member_text(command->request, "callers");
	const char *callees = json_member_text(command->request, "callees");
	if (callers && callees)
		return FAIL(EXIT_USAGE, "--callers and --callees are two views; give one");
	struct question question;
	struct profile_complaint complaint;
	enum exit_status status = question_init(&question, command->request,
						callers	  ? PROFILE_CALLERS
						: callees ? PROFILE_CALLEES
							  : PROFILE_FLAT,
						callers ?: callees, &complaint)
					  ? answer(&question, command, output)
					  : FAIL(EXIT_USAGE, "%s", complaint.text);
	question_deinit(&question);
	return status;
}

const struct report_kind report_profiles = { "a profile", recognises, run };
