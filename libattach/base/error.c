#include "libattach/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct latt_error {
	enum latt_error_code code;
	char *message;
	char *command;
};

static struct latt_error no_memory = { LATT_ERROR_SYSTEM, (char *)"out of memory" };

struct latt_error *error_no_memory(void)
{
	return &no_memory;
}

__attribute__((format(printf, 3, 0))) static struct latt_error *
create(enum latt_error_code code, const char *suffix, const char *format, va_list arguments)
{
	char *text, *message;
	if (vasprintf(&text, format, arguments) < 0)
		return &no_memory;
	int length = asprintf(&message, "%s%s%s", text, suffix ? ": " : "", suffix ? suffix : "");
	free(text);
	if (length < 0)
		return &no_memory;
	struct latt_error *error = malloc(sizeof(*error));
	if (!error) {
		free(message);
		return &no_memory;
	}
	*error = (struct latt_error){ code, message };
	return error;
}

struct latt_error *error_create(enum latt_error_code code, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct latt_error *error = create(code, NULL, format, arguments);
	va_end(arguments);
	return error;
}

struct latt_error *error_from_errno(int number, const char *format, ...)
{
	char buffer[128];
	va_list arguments;
	va_start(arguments, format);
	struct latt_error *error = create(
		LATT_ERROR_SYSTEM, strerror_r(number, buffer, sizeof(buffer)), format, arguments);
	va_end(arguments);
	return error;
}

struct latt_error *error_wrap(struct latt_error *cause, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct latt_error *error = create(cause->code, cause->message, format, arguments);
	va_end(arguments);
	if (cause->command)
		error = error_suggest(error, "%s", cause->command);
	latt_error_destroy(cause);
	return error;
}

struct latt_error *error_suggest(struct latt_error *error, const char *format, ...)
{
	if (error == &no_memory)
		return error;
	free(error->command);
	va_list arguments;
	va_start(arguments, format);
	if (vasprintf(&error->command, format, arguments) < 0)
		error->command = NULL;
	va_end(arguments);
	return error;
}

struct latt_error *error_suggest_package(struct latt_error *error, const char *deb, const char *rpm)
{
	if (access("/usr/bin/apt", X_OK) == 0)
		return error_suggest(error, "sudo apt install %s", deb);
	return access("/usr/bin/dnf", X_OK) == 0 ? error_suggest(error, "sudo dnf install %s", rpm)
						 : error;
}

const char *error_command(const struct latt_error *error)
{
	return error->command;
}

enum latt_error_code latt_error_code(const struct latt_error *error)
{
	return error->code;
}

const char *latt_error_message(const struct latt_error *error)
{
	return error->message;
}

void latt_error_destroy(struct latt_error *error)
{
	if (!error || error == &no_memory)
		return;
	free(error->message);
	free(error->command);
	free(error);
}
