// One line on a terminal that is written over while something is being recorded.
#pragma once

// Neither does anything unless standard error is a terminal. The text must be our own.
__attribute__((format(printf, 1, 2))) void progress_show(const char *format, ...);
// Async-signal-safe.
void progress_clear(void);

// From now on a command writes to the terminal too. The line is then the bottom row, which is kept
// out of what scrolls.
void progress_share_terminal(void);
