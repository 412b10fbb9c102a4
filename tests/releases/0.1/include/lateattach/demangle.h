/** @file
 * Turns the symbols of C++ (the Itanium ABI) and Rust (legacy and v0) back into names.
 *
 *     cc -o mine mine.c $(pkg-config --cflags --libs lateattach-demangle)
 *
 * The library needs nothing else of lateattach. A tool need not even link it: see
 * latt_tool_demangle() in <lateattach/tool.h>.
 */
#ifndef LATEATTACH_DEMANGLE_H
#define LATEATTACH_DEMANGLE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
	/** Just a C++ function's name: no parameters, return type, qualifiers or clone suffix. */
	LATT_DEMANGLE_NO_PARAMETERS = 1 << 0,
	/** Rust names without their hashes, and without the types of constants. */
	LATT_DEMANGLE_NO_HASHES = 1 << 1,
};

/**
 * Writes the name that `symbol` stands for to `buffer`, spelled as by c++filt, and returns
 * `buffer`. A version such as "@@GLIBCXX_3.4" is kept. A name that does not fit is cut, and ends in
 * "...". `flags` are LATT_DEMANGLE_* bits.
 *
 * Returns `symbol` itself if that is NULL, not mangled, damaged or past a limit, if `size` is below
 * 4, or if a flag is unknown. So the result can always be shown in place of the symbol, though like
 * the symbol it may hold any byte. All of `buffer` may be written to: it is also the working space
 * for very long symbols, and must not overlap `symbol`.
 *
 * It is async-signal-safe and thread-safe: it takes no lock, allocates nothing, and leaves errno
 * alone. Whatever the symbol, it takes bounded time, and less than 16 KiB of stack.
 */
const char *latt_demangle(const char *symbol, char *buffer, size_t size, unsigned flags);

#ifdef __cplusplus
}
#endif

#endif
