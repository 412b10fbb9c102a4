// Text in systemd's style, as lines of "[Section]" and "Key=value". Line ends, byte order marks,
// spacing, comments and quotes are dealt with here, and nowhere else.
#pragma once

#include "daemon/rules/rule.h"

struct lines {
	char *at, *end;
	int number;
};

enum line_kind {
	LINE_END,
	LINE_FAULT,
	LINE_SECTION,
	LINE_SETTING,
};

struct line {
	int number;
	const char *name;
	const char *value; // Of a setting; never empty.
};

// The text is cut up in place. A NUL must follow its `size` bytes.
struct lines lines_start(char *text, size_t size);

enum line_kind lines_next(struct lines *lines, struct line *ret, struct rule_fault *fault);
