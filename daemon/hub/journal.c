#include "daemon/hub/journal.h"

#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>

#include "libattach/base/scope.h"
#include "proto/macros.h"
#include "proto/text.h"

#define MAX_FIELDS 12

struct entry {
	int count;
	struct iovec fields[MAX_FIELDS];
};

// The variable is inherited, and says what our standard error was at the start.
static bool writes_to_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat file;
	char own[48];
	if (!stream || fstat(STDERR_FILENO, &file) < 0)
		return false;
	snprintf(own, sizeof(own), "%lu:%lu", file.st_dev, file.st_ino);
	return strcmp(stream, own) == 0;
}

static void add_text(struct entry *entry, const char *name, const char *value)
{
	AUTO_FREE char *escaped = value ? text_escape(value, true) : NULL;
	char *field;
	int length = escaped ? asprintf(&field, "%s=%s", name, escaped) : -1;
	if (length >= 0)
		entry->fields[entry->count++] = (struct iovec){ field, (size_t)length };
}

static void add_number(struct entry *entry, const char *name, long value, bool known)
{
	char text[24];
	snprintf(text, sizeof(text), "%ld", value);
	add_text(entry, name, known ? text : NULL);
}

static void send_to_journal(int priority, const struct journal_fields *fields, const char *message)
{
	struct entry entry = { 0 };
	add_text(&entry, "MESSAGE", message);
	add_number(&entry, "PRIORITY", priority, true);
	add_text(&entry, "SYSLOG_IDENTIFIER", "lateattachd");
	add_number(&entry, "LATEATTACH_CALLER_PID", fields->caller, fields->caller);
	add_number(&entry, "LATEATTACH_CALLER_UID", fields->user, fields->caller);
	add_text(&entry, "LATEATTACH_METHOD", fields->method);
	add_number(&entry, "LATEATTACH_TARGET_PID", fields->target, fields->target);
	add_text(&entry, "LATEATTACH_CODE", fields->code);
	add_text(&entry, "LATEATTACH_RULE", fields->rule);
	add_text(&entry, "LATEATTACH_ERROR", fields->error);
	sd_journal_sendv(entry.fields, entry.count);
	FOR_EACH (field, entry.fields, entry.count)
		free(field->iov_base);
}

void journal(int priority, const struct journal_fields *fields, const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return;
	AUTO_FREE char *message = text, *escaped = NULL;
	if (writes_to_journal())
		send_to_journal(priority, fields ? fields : &(struct journal_fields){ 0 }, message);
	else if ((escaped = text_escape(message, true)))
		fprintf(stderr, "lateattachd: %s\n", escaped);
}

void journal_refusal(const struct journal_fields *fields, struct json_object *failure)
{
	struct journal_fields all = *fields;
	all.error = json_member_text(failure, "error");
	const char *why = json_member_text(failure, "message");
	why = why ? why : all.error;
	if (all.rule)
		journal(LOG_NOTICE, &all, "refused %s for rule %s: %s", all.method, all.rule, why);
	else
		journal(LOG_NOTICE, &all, "refused %s for user %u (pid %d): %s", all.method,
			all.user, all.caller, why);
}
