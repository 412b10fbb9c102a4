// Making errors. A message is one line: what failed, on what, then "; " and what to try.
#pragma once

#include <lateattach/lateattach.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL struct latt_error *error_no_memory(void);
NEVER_NULL PRINTF_LIKE(2) struct latt_error *error_create(enum latt_error_code code,
							  const char *format, ...);
// Appends ": " and the text of `number`.
NEVER_NULL PRINTF_LIKE(2) struct latt_error *error_from_errno(int number, const char *format, ...);
// Puts text and ": " in front of the message of `cause`, and destroys that.
NEVER_NULL PRINTF_LIKE(2) struct latt_error *error_wrap(struct latt_error *cause,
							const char *format, ...);

// Adds the shell command that would fix it, and returns the error.
NEVER_NULL PRINTF_LIKE(2) struct latt_error *error_suggest(struct latt_error *error,
							   const char *format, ...);
// Likewise, where the remedy is to be root.
#define SUGGEST_SUDO(error, pid) error_suggest(error, "sudo lateattach doctor %d", pid)
// Likewise, where it is to install a package. Debian and Fedora have their names for it.
NEVER_NULL struct latt_error *error_suggest_package(struct latt_error *error, const char *deb,
						    const char *rpm);
// NULL if there is none.
const char *error_command(const struct latt_error *error);

// Returns from the function if `call` gives an error.
#define TRY(call)                                  \
	do {                                       \
		struct latt_error *tried = (call); \
		if (tried)                         \
			return tried;              \
	} while (0)
