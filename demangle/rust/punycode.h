// RFC 3492, as Rust uses it for identifiers that are not ASCII: with `_` in place of `-`.
#pragma once

#include "demangle/text.h"

// False if it is malformed, or has more than 256 characters.
bool name_put_punycode(struct name_text *name, struct cursor encoded);
