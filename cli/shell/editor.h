// Reading lines at a terminal, with history and completion. libedit is loaded only here, so that
// no other verb waits for it; without it, lines are read plainly.
#pragma once

#include "proto/json.h"

struct editor;

// Returns an array, to be released, of the lines that `line` could become.
typedef struct json_object *editor_completer(void *context, const char *line);

struct editor *editor_create(editor_completer *complete, void *context);
void editor_destroy(struct editor *editor);

// Valid until the next call; NULL at the end of input. Ctrl-C gives an empty line.
const char *editor_read(struct editor *editor);
