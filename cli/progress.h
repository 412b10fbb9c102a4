// One line on a terminal that is written over while something is being recorded.
#pragma once

// Neither does anything unless standard error is a terminal. The text must be our own.
__attribute__((format(printf, 1, 2))) void progress_show(const char *format, ...);
void progress_clear(void);
