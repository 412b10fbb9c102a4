#include "cli/progress.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static bool is_shown;

void progress_show(const char *format, ...)
{
	struct winsize window;
	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) < 0)
		return;
	char text[256];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	// A line that wraps cannot be written over.
	fprintf(stderr, ERASE_LINE "%.*s", window.ws_col - 1, text);
	is_shown = true;
}

void progress_clear(void)
{
	if (is_shown)
		fputs(ERASE_LINE, stderr);
	is_shown = false;
}
