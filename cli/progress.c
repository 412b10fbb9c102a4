#include "cli/progress.h"

#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define TO_BOTTOM_ROW "\033[9999H"
#define DOWN_AND_UP "\033D\033[A" // On the bottom row, this scrolls by one.
#define SCROLL_DOWN_TO "\033[1;%dr"
#define SCROLL_ALL "\033[r"

static bool is_shared;
static volatile sig_atomic_t is_shown;

// In one write, so that the command's output does not come in between.
static bool put(const char *text)
{
	return write(STDERR_FILENO, text, strlen(text)) > 0;
}

// Not while the job is in the background, nor while a program such as an editor has the screen.
static bool may_take_a_row(const struct winsize *window)
{
	struct termios modes;
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	return window->ws_row > 2 && (foreground <= 0 || foreground == getpgrp()) &&
	       tcgetattr(STDERR_FILENO, &modes) == 0 && modes.c_lflag & ICANON &&
	       strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

void progress_show(const char *format, ...)
{
	struct winsize window;
	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) < 0)
		return;
	if (is_shared && !may_take_a_row(&window)) {
		progress_clear();
		return;
	}
	char text[256], line[sizeof(text) + 64];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	int width = window.ws_col - 1; // A line that wraps cannot be written over.
	if (is_shared)
		snprintf(line, sizeof(line),
			 "%s" SAVE_CURSOR SCROLL_DOWN_TO TO_BOTTOM_ROW ERASE_LINE
			 "%.*s" RESTORE_CURSOR,
			 is_shown ? "" : DOWN_AND_UP, window.ws_row - 1, width, text);
	else
		snprintf(line, sizeof(line), ERASE_LINE "%.*s", width, text);
	is_shown = put(line);
}

void progress_clear(void)
{
	if (is_shown)
		put(is_shared ? SAVE_CURSOR SCROLL_ALL TO_BOTTOM_ROW ERASE_LINE RESTORE_CURSOR
			      : ERASE_LINE);
	is_shown = false;
}

void progress_share_terminal(void)
{
	is_shared = true;
}
