#include "demangle/schemes.h"

enum {
	MAX_SYMBOL_BYTES = 65535,
	KNOWN_FLAGS = LATT_DEMANGLE_NO_PARAMETERS | LATT_DEMANGLE_NO_HASHES,
};

// In the order of trial: a legacy Rust symbol is also a well-formed C++ one.
static const struct {
	char prefix[4];
	bool (*demangle)(struct cursor symbol, unsigned flags, struct name_text *name);
} schemes[] = {
	{ "_ZN", demangle_rust_legacy },
	{ "_Z", demangle_itanium },
	{ "_R", demangle_rust_v0 },
};

#ifdef DEMANGLE_SHARED
__attribute__((visibility("default")))
#endif
const char *
latt_demangle(const char *symbol, char *buffer, size_t size, unsigned flags)
{
	if (!symbol || symbol[0] != '_' || size < sizeof("...") || (flags & ~KNOWN_FLAGS))
		return symbol;
	const char *version = symbol;
	for (; *version && *version != '@'; version++)
		if (version - symbol == MAX_SYMBOL_BYTES)
			return symbol;

	for (size_t i = 0; i < DEMANGLE_COUNT(schemes); i++) {
		struct cursor rest = { symbol, version };
		struct name_text name = { buffer, .capacity = size - 1 };
		if (cursor_take_text(&rest, schemes[i].prefix) &&
		    schemes[i].demangle(rest, flags, &name)) {
			name_put(&name, version);
			name_finish(&name);
			return buffer;
		}
	}
	return symbol;
}
