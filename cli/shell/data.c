// The shell's commands about variables and memory.
#include <stdlib.h>
#include <string.h>

#include "cli/shell/shell.h"
#include "cli/views/bytes.h"
#include "cli/views/views.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define MAX_UNITS 65536
#define BYTES_FOR_A_STRING 256

struct command shell_prepare_print(const struct shell *shell, const char *expression)
{
	struct command command = shell_prepare(shell, "print");
	json_add(command.request, "expression", json_object_new_string(expression));
	if (shell->tid)
		json_add(command.request, "thread", json_int(shell->tid));
	return command;
}

static bool print_with(struct shell *shell, const char *expression, const char *option)
{
	AUTO_COMMAND struct command command = shell_prepare_print(shell, expression);
	if (option)
		json_add(command.request, option, json_object_new_boolean(true));
	return shell_show(shell, &command);
}

bool shell_print(struct shell *shell, const char *rest)
{
	if (*rest != '/')
		return print_with(shell, rest, NULL);
	if (strcspn(rest, SPACES) != 2 || !strchr("xd", rest[1]))
		return shell_fail(shell, "print has no format %.*s; use /x or /d, or a cast",
				  (int)strcspn(rest, SPACES), rest);
	return print_with(shell, after_spaces(rest + 2), rest[1] == 'x' ? "hex" : NULL);
}

bool shell_info_symbol(struct shell *shell, const char *rest)
{
	return print_with(shell, rest, "where");
}

bool shell_info_address(struct shell *shell, const char *rest)
{
	AUTO_FREE char *address = text_format("&%s", rest);
	return print_with(shell, address, "where");
}

bool shell_whatis(struct shell *shell, const char *rest)
{
	AUTO_COMMAND struct command command = shell_prepare_print(shell, rest);
	AUTO_JSON struct json_object *reply = shell_call(shell, &command);
	if (!reply || shell_printed_json(shell, reply))
		return reply;
	if (!json_member(reply, "type"))
		return shell_fail(shell, "no DWARF gives its type; install its debug file");
	print_known(shell->out, "type = ", reply, "type", "\n");
	return true;
}

// gdb's /NFU.
struct format {
	size_t count, size;
	char letter;
};

static bool read_format(const char **rest, struct format *ret)
{
	static const char sizes[] = "bhwg";
	*ret = (struct format){ 1, 0, 'x' };
	const char *at = *rest;
	if (*at == '/' && *++at >= '0' && *at <= '9')
		ret->count = strtoul(at, (char **)&at, 10);
	for (; **rest == '/' && *at && !strchr(SPACES, *at); at++) {
		if (strchr(sizes, *at))
			ret->size = (size_t)1 << (strchr(sizes, *at) - sizes);
		else
			ret->letter = *at;
	}
	*rest = after_spaces(at);
	if (strchr("csa", ret->letter))
		ret->size = ret->letter == 'a' ? sizeof(void *) : 1;
	else if (!ret->size)
		ret->size = ret->letter == 'f' ? sizeof(double) : sizeof(int);
	return ret->count && ret->count <= MAX_UNITS && strchr("xduotacsf", ret->letter) &&
	       (ret->letter != 'f' || ret->size >= sizeof(float));
}

static void print_with_symbol(struct shell *shell, uint64_t address)
{
	char expression[64];
	snprintf(expression, sizeof(expression), "(void *)0x%lx", address);
	AUTO_COMMAND struct command command = shell_prepare_print(shell, expression);
	AUTO_JSON struct json_object *reply = shell_call(shell, &command);
	print_known(shell->out, "", reply, "text", "");
}

static void print_unit(struct shell *shell, struct format format, uint64_t number)
{
	int unused = 64 - (int)format.size * 8;
	int64_t with_sign = (int64_t)(number << unused) >> unused;
	union {
		uint64_t bits;
		float single;
		double twice;
	} real = { number };
	switch (format.letter) {
	case 'a':
		print_with_symbol(shell, number);
		break;
	case 'c':
	case 'd':
		fprintf(shell->out, "%ld", with_sign);
		if (format.letter == 'c' && number >= ' ' && number <= '~')
			fprintf(shell->out, " '%c'", (char)number);
		break;
	case 'u':
	case 'o':
		fprintf(shell->out, format.letter == 'u' ? "%lu" : "%#lo", number);
		break;
	case 't':
		for (size_t bit = format.size * 8; bit--;)
			fputc('0' + (int)(number >> bit & 1), shell->out);
		break;
	case 'f':
		fprintf(shell->out, "%.*g", unused ? 9 : 17, unused ? real.single : real.twice);
		break;
	default:
		fprintf(shell->out, "0x%0*lx", (int)format.size * 2, number);
	}
}

static void print_units(struct shell *shell, struct format format, const struct bytes *bytes)
{
	size_t line_size = format.size == 1 ? 8 : 16,
	       end = bytes->count - bytes->count % format.size;
	for (size_t at = 0; at < end && !shell->is_over; at += format.size) {
		if (at % line_size == 0)
			fprintf(shell->out, "0x%lx:", bytes->address + at);
		fputc('\t', shell->out);
		print_unit(shell, format, bytes_number(bytes, at, format.size));
		if ((at + format.size) % line_size == 0 || at + format.size == end)
			fputc('\n', shell->out);
	}
}

// As in gdb, a long one goes on in the next line. Returns whether all were there.
static bool print_strings(struct shell *shell, size_t count, const struct bytes *bytes)
{
	for (size_t at = 0; count && at < bytes->count; count--) {
		char text[BYTES_FOR_A_STRING] = { 0 };
		size_t length = 0;
		bool has_ended = false;
		fprintf(shell->out, "0x%lx:\t\"", bytes->address + at);
		while (!has_ended && length < sizeof(text) - 1 && at < bytes->count)
			has_ended = !(text[length++] = (char)bytes_number(bytes, at++, 1));
		print_escaped(shell->out, text);
		fputs(has_ended ? "\"\n" : "\"...\n", shell->out);
	}
	return !count;
}

bool shell_examine(struct shell *shell, const char *rest)
{
	struct format format;
	if (!read_format(&rest, &format))
		return shell_fail(shell,
				  "x has no such format; give a count up to %d, one of "
				  "x d u o t a c s f, and one of b h w g, as in x/4xg",
				  MAX_UNITS);
	bool as_strings = format.letter == 's';
	AUTO_COMMAND struct command command = shell_prepare_print(shell, rest);
	json_add(command.request, "dump",
		 json_int((int64_t)(format.count *
				    (as_strings ? BYTES_FOR_A_STRING : format.size))));
	AUTO_JSON struct json_object *reply = shell_call(shell, &command);
	if (!reply || shell_printed_json(shell, reply))
		return reply;
	AUTO_JSON struct json_object *alone = json_object_new_array();
	json_object_array_add(alone, json_object_get(reply));
	struct json_object *threads = shell->tid ? NULL : json_member(reply, "threads");
	bool whole = as_strings;
	FOR_EACH_JSON (reading, threads ? threads : alone) {
		struct bytes bytes = bytes_of(reading);
		print_known(shell->out, "thread ", reading, "tid", ":\n");
		if (as_strings)
			whole &= print_strings(shell, format.count, &bytes);
		else
			print_units(shell, format, &bytes);
	}
	fflush(shell->out);
	if (!whole)
		view_gaps_briefly(reply);
	return true;
}
