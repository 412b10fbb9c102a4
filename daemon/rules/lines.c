#include "daemon/rules/lines.h"

#include <string.h>

#include "proto/macros.h"
#include "proto/text.h"

// The last two are a no-break space, as pasted from a web page, and a byte order mark.
static const char *const blanks[] = { " ", "\t", "\f", "\v", "\xc2\xa0", "\xef\xbb\xbf" };

static size_t blank_length(const char *text)
{
	FOR_EACH (blank, blanks, ARRAY_SIZE(blanks))
		if (strncmp(text, *blank, strlen(*blank)) == 0)
			return strlen(*blank);
	return 0;
}

static char *trim(char *text)
{
	while (blank_length(text))
		text += blank_length(text);
	char *end = text;
	for (char *at = text; *at;) {
		size_t length = blank_length(at);
		at += length ? length : 1;
		end = length ? end : at;
	}
	*end = '\0';
	return text;
}

static bool is_comment_or_nothing(const char *text)
{
	while (blank_length(text))
		text += blank_length(text);
	return !*text || *text == '#' || *text == ';';
}

static void make_blanks_plain(char *text)
{
	char *to = text;
	for (const char *from = text; *from;) {
		size_t length = blank_length(from);
		*to++ = length ? ' ' : *from;
		from += length ? length : 1;
	}
	*to = '\0';
}

static bool is_plain_text(const char *text)
{
	while (*text) {
		uint32_t code_point;
		size_t length = text_decode(text, &code_point);
		if (!length || text_is_control(code_point))
			return false;
		text += length;
	}
	return true;
}

static bool read_section(char *text, struct line *line, struct rule_fault *fault)
{
	char *close = strchr(text, ']');
	if (!close || !is_comment_or_nothing(close + 1))
		return rule_fail(fault, line->number,
				 "a section's line is its name in brackets, and nothing else");
	*close = '\0';
	line->name = trim(text + 1);
	return true;
}

// A bare space could be meant as a list or as a part of a name. A wrong guess would choose the
// wrong processes.
static bool read_value(char *text, struct line *line, struct rule_fault *fault)
{
	make_blanks_plain(text);
	if (*text == '"' || *text == '\'') {
		char *close = strchr(text + 1, *text);
		if (!close || !is_comment_or_nothing(close + 1))
			return rule_fail(fault, line->number,
					 "the value of %s= must end at its closing quote",
					 line->name);
		*close = '\0';
		text++;
	} else {
		char *end = is_comment_or_nothing(text) ? text : strchrnul(text, ' ');
		if (!is_comment_or_nothing(end))
			return rule_fail(fault, line->number,
					 "the value of %s= has a space; put it in quotes, or give "
					 "each value a line of its own",
					 line->name);
		*end = '\0';
	}
	if (!*text)
		return rule_fail(fault, line->number,
				 "%s= has no value; give one, or drop the line", line->name);
	if (!is_plain_text(text))
		return rule_fail(fault, line->number,
				 "the value of %s= has a control character or is not UTF-8; save "
				 "the file as plain UTF-8",
				 line->name);
	line->value = text;
	return true;
}

static bool read_setting(char *text, struct line *line, struct rule_fault *fault)
{
	char *equals = strchr(text, '=');
	if (!equals || equals == text)
		return rule_fail(fault, line->number,
				 "expected Key=value, [Section] or a # comment, but found '%.60s'",
				 text);
	*equals = '\0';
	line->name = trim(text);
	return read_value(trim(equals + 1), line, fault);
}

struct lines lines_start(char *text, size_t size)
{
	return (struct lines){ text, text + size };
}

// Returns NULL for a line with a NUL in it.
static char *cut_line(struct lines *lines)
{
	char *start = lines->at, *stop = start + strcspn(start, "\r\n");
	lines->number++;
	if (!*stop && stop < lines->end)
		return NULL;
	// A file that was converted to CRLF twice ends its lines with CR CR LF.
	size_t returns = strspn(stop, "\r");
	lines->at = stop[returns] == '\n' ? stop + returns + 1 : stop + (returns > 0);
	*stop = '\0';
	return trim(start);
}

enum line_kind lines_next(struct lines *lines, struct line *ret, struct rule_fault *fault)
{
	while (lines->at < lines->end) {
		char *text = cut_line(lines);
		*ret = (struct line){ lines->number };
		if (!text) {
			rule_fail(fault, ret->number,
				  "it has a NUL byte, as UTF-16 does; save the file as UTF-8");
			return LINE_FAULT;
		}
		if (*text == '[')
			return read_section(text, ret, fault) ? LINE_SECTION : LINE_FAULT;
		if (!is_comment_or_nothing(text))
			return read_setting(text, ret, fault) ? LINE_SETTING : LINE_FAULT;
	}
	return LINE_END;
}
