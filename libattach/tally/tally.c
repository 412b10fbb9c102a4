// latt_tally(): an attachment whose tool's records come out as pieces of a profile.
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "libattach/attachment/stream.h"
#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/opts.h"
#include "libattach/base/scope.h"
#include "libattach/profile/pieces.h"
#include "libattach/tally/probed_calls.h"
#include "libattach/tally/subject.h"
#include "proto/macros.h"

#define FORMAT_VERSION 1
#define MIB (1024.0 * 1024.0)

// One process's, from when its tool starts to its exec or exit.
struct account {
	struct ledger ledger;
	bool has_report, is_complete; // The latter if the tool has said its last.
	int64_t duration_ns, dropped, limit, sample, anonymous_growth;
};

struct tally {
	struct latt_attachment stream;
	struct latt_attachment *inner;
	struct latt_process *process;
	const struct subject *subject;
	char *chosen;
	bool wants_snapshot;
	struct profile *profile; // It has the frames, and samples only while a piece is made.
	struct images images;
	size_t account_count;
	struct account *accounts;

	struct pieces pieces;
	// A process's, which follows its last piece. Its kind is 0 for none.
	struct latt_event ending;
};

static struct account *find_account(struct tally *tally, int64_t pid, bool create)
{
	FOR_EACH (account, tally->accounts, tally->account_count)
		if (account->ledger.pid == pid)
			return account;
	struct account *account =
		create ? ARRAY_APPEND(tally->accounts, tally->account_count) : NULL;
	if (account) {
		*account = (struct account){ { &tally->images, tally->subject->labels,
					       tally->chosen, (pid_t)pid } };
		ledger_init(&account->ledger);
	} else if (create) {
		tally->profile->fault = "out of memory";
	}
	return account;
}

static void add_notes(const struct tally *tally, const struct account *account,
		      struct profile *piece)
{
	pid_t pid = account->ledger.pid;
	if (account->dropped > 0)
		piece_note(piece,
			   "inexact: process %d has %ld operations that are not counted in full; "
			   "its limit is %.0f MiB, which --limit raises",
			   pid, account->dropped, (double)account->limit / MIB);
	if (account->sample > 0)
		piece_note(piece, "these are estimates, from about one block in %ld bytes",
			   account->sample);
	if (tally->subject->labels != LABELS_OF_BLOCKS || !account->has_report)
		return;
	double growth = (double)account->anonymous_growth / MIB;
	double tracked = (double)ledger_total(&account->ledger, tally->subject->shown) / MIB;
	if (account->anonymous_growth == LATT_UNKNOWN)
		piece_note(piece, "process %d cannot read its /proc, so its own growth is unknown",
			   pid);
	else if (growth >= 1) // Our own thread and code account for some tenths.
		piece_note(
			piece,
			"the anonymous memory of process %d has grown by %.1f MiB, of which live "
			"blocks do not explain %.1f MiB",
			pid, growth, GREATER(growth - tracked, 0));
}

// A snapshot has every value. Other pieces have what has changed, and are added up.
static const struct latt_event *give_account(struct tally *tally, struct account *account,
					     int64_t snapshot, bool with_notes)
{
	struct profile *whole = tally->profile;
	ledger_write(&account->ledger, !snapshot);
	whole->duration_ns = GREATER(account->duration_ns, 0);
	whole->time_ns = GREATER(clock_calendar_ns() - whole->duration_ns, 0);
	struct profile *piece = piece_cut(whole);
	if (piece) {
		size_t growth = profile_find_type(piece, PROFILE_GROWTH);
		if (snapshot || tally->wants_snapshot)
			piece->shown = growth;
		else if (growth < piece->type_count)
			profile_remove_type(piece, growth);
		if (with_notes)
			add_notes(tally, account, piece);
	}
	return pieces_give(&tally->pieces, account->ledger.pid, piece_pack(piece, whole), snapshot);
}

static const struct latt_event *settle(struct tally *tally, struct account *account)
{
	if (!account->is_complete)
		piece_note(
			tally->profile,
			"the tool in process %d did not get to finish, so the last moments may be "
			"missing",
			account->ledger.pid);
	profile_add_lost(tally->profile, GREATER(account->dropped, 0));
	const struct latt_event *piece = give_account(tally, account, 0, true);
	ledger_deinit(&account->ledger);
	*account = tally->accounts[--tally->account_count];
	return piece;
}

static const struct latt_event *take_report(struct tally *tally, struct account *account,
					    const struct latt_event *report)
{
	if (record_number(report, "version") != FORMAT_VERSION) {
		tally->profile->fault = "the tool is of another version";
		return NULL;
	}
	const char *reason = record_text(report, "reason") ?: "";
	bool is_last = strcmp(reason, tally->wants_snapshot ? "snapshot" : "end") == 0;
	account->has_report = true;
	account->is_complete = is_last || strcmp(reason, "leaving") == 0;
	account->duration_ns = record_number(report, "duration_ns");
	account->dropped = record_number(report, "dropped");
	account->limit = record_number(report, "limit");
	account->sample = record_number(report, "sample");
	account->anonymous_growth = record_number(report, "anonymous_growth");
	if (is_last && account->ledger.pid == tally->process->pid &&
	    (tally->wants_snapshot || record_number(report, "joined") == 1))
		latt_attachment_stop(tally->inner);
	if (is_last)
		return settle(tally, account);
	int64_t snapshot = record_number(report, "snapshot");
	if (tally->subject->labels != LABELS_OF_BLOCKS || snapshot <= 0)
		return tally->wants_snapshot ? NULL : give_account(tally, account, 0, false);
	return give_account(tally, account, snapshot, true);
}

static const struct latt_event *take(struct tally *tally, const struct latt_event *event)
{
	struct account *account = NULL;
	switch (event->kind) {
	case LATT_EVENT_RECORD:
		account = event->record.name ? find_account(tally, event->pid, true) : NULL;
		if (account && strcmp(event->record.name, "report") == 0)
			return take_report(tally, account, event);
		if (account)
			ledger_take(&account->ledger, event);
		return NULL;
	case LATT_EVENT_LOG:
		piece_note(tally->profile, "%s", event->log.message ?: "");
		return NULL;
	case LATT_EVENT_PROCESS_EXEC:
	case LATT_EVENT_PROCESS_EXIT:
		tally->ending = *event; // Its text lasts, as no other event is read meanwhile.
		account = find_account(tally, event->pid, false);
		return account ? settle(tally, account) : NULL;
	default:
		return NULL;
	}
}

static const struct latt_event *next(struct latt_attachment *stream)
{
	struct tally *tally = (struct tally *)stream;
	for (const struct latt_event *event, *piece = NULL;; piece = take(tally, event)) {
		if (piece)
			return piece;
		if (tally->ending.kind) {
			event = pieces_give_event(&tally->pieces, tally->ending);
			tally->ending.kind = 0;
			return event;
		}
		if (tally->profile->fault)
			latt_attachment_stop(tally->inner);
		if (!(event = latt_attachment_next(tally->inner)))
			break;
	}
	if (!latt_attachment_has_ended(tally->inner))
		return NULL;
	while (tally->account_count)
		if (settle(tally, tally->accounts))
			return &tally->pieces.event;
	stream->ended = true;
	return NULL;
}

static void stop(struct latt_attachment *stream)
{
	latt_attachment_stop(((struct tally *)stream)->inner);
}

static bool is_kept(const struct latt_attachment *stream)
{
	return latt_attachment_is_kept(((const struct tally *)stream)->inner);
}

static struct latt_error *close_stream(struct latt_attachment *stream)
{
	struct tally *tally = (struct tally *)stream;
	struct latt_error *error =
		latt_attachment_close(tally->inner) ?: piece_error(tally->profile);
	FOR_EACH (account, tally->accounts, tally->account_count)
		ledger_deinit(&account->ledger);
	images_deinit(&tally->images);
	profile_destroy(tally->profile);
	free(tally->accounts);
	free(tally->chosen);
	pieces_deinit(&tally->pieces);
	free(tally);
	return error;
}

// The tool would refuse too, but only once it had been loaded.
static struct latt_error *check_for_tools(struct latt_process *process)
{
	struct latt_snapshot *snapshot;
	struct latt_inspect_opts opts = { .size = sizeof(opts), .parts = LATT_INSPECT_TOOLS };
	TRY(latt_inspect(process, &opts, &snapshot));
	bool has_none = snapshot->tools && !snapshot->tool_count;
	latt_snapshot_destroy(snapshot);
	return has_none ? error_create(LATT_ERROR_NOT_FOUND,
				       "nothing is being recorded in process %d; begin with --keep",
				       latt_process_pid(process))
			: NULL;
}

static struct latt_error *start(struct tally *tally, const struct latt_tally_opts *opts)
{
	TRY(opts_check_flags(opts->flags, LATT_TALLY_SNAPSHOT | LATT_KEEP | LATT_FOLLOW |
						  LATT_ASSUME_SECCOMP_OK));
	struct subject_tool tool;
	TRY(subject_choose(opts, &tally->subject, &tool));
	struct profile *profile = tally->profile = profile_create();
	if (!profile || (opts->functions && !(tally->chosen = strdup(opts->functions))))
		return error_no_memory();
	images_init(&tally->images, profile, tally->process);
	for (size_t i = 0; i < LEDGER_MAX_TYPES && tally->subject->types[i][0]; i++)
		profile_add_type(profile, tally->subject->types[i][0], tally->subject->types[i][1]);
	profile->shown = tally->subject->shown;
	tally->wants_snapshot = opts->flags & LATT_TALLY_SNAPSHOT;
	if (tally->wants_snapshot)
		TRY(check_for_tools(tally->process));
	struct latt_opts attaching = { sizeof(attaching), opts->flags & ~LATT_TALLY_SNAPSHOT,
				       opts->timeout_ms };
	TRY(latt_attach(tally->process, (const char *[]){ tool.text }, 1, &attaching,
			&tally->inner));
	tally->stream.fd = latt_attachment_fd(tally->inner);
	return NULL;
}

struct latt_error *latt_tally(struct latt_process *process, const struct latt_tally_opts *given,
			      struct latt_attachment **ret)
{
	static const struct stream_ops ops = { next, stop, close_stream, is_kept };
	struct latt_tally_opts opts;
	TRY(opts_copy(given, &opts, sizeof(opts)));
	if (opts.functions && opts.route && strcmp(opts.route, "uprobes") == 0) {
		TRY(opts_check_flags(opts.flags, LATT_FOLLOW | LATT_ASSUME_SECCOMP_OK));
		return probed_calls_start(process, opts.functions, opts.flags & LATT_FOLLOW, ret);
	}
	struct tally *tally = calloc(1, sizeof(*tally));
	if (!tally)
		return error_no_memory();
	tally->stream.ops = &ops;
	tally->process = process;
	struct latt_error *error = start(tally, &opts);
	if (error)
		latt_error_destroy(close_stream(&tally->stream));
	else
		*ret = &tally->stream;
	return error;
}
