// Text as a JSON string that is also safe inside a page's script.
#pragma once

#include <stdio.h>

// A byte that is not UTF-8 reads \xNN, and so do those of a control character.
void quote_text(FILE *stream, const char *text);
