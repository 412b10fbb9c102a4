// `print`: a value, a dump or a place. A structure that does not fit a line gets one for each
// member.
#include <stdlib.h>
#include <string.h>

#include "cli/views/bytes.h"
#include "cli/views/views.h"

#define WIDTH 100

// To the comma or the brace that ends the item there. Strings and <notes> may hold either.
static size_t item_length(const char *text)
{
	const char *at = text;
	for (int braces = 0, angles = 0; *at; at++) {
		if (*at == '"') {
			while (at[1] && *++at != '"')
				at += *at == '\\' && at[1];
		} else if (*at == '\'' && at[1] && at[2] == '\'') {
			at += 2;
		} else if (*at == '<' || *at == '>') {
			angles += *at == '<' ? 1 : angles ? -1 : 0;
		} else if (!angles && !braces && (*at == ',' || *at == '}')) {
			break;
		} else if (!angles) {
			braces += (*at == '{') - (*at == '}');
		}
	}
	return (size_t)(at - text);
}

// Short items of an array fill their lines.
static void print_folded(FILE *stream, const char *text, size_t length, int indent)
{
	const char *end = text + length, *at = text + strcspn(text, "{\"'<");
	if (indent + length <= WIDTH || at >= end || *at != '{' || indent > WIDTH / 2) {
		fwrite(text, 1, length, stream);
		return;
	}
	fwrite(text, 1, (size_t)(++at - text), stream);
	for (size_t used = WIDTH; at < end && *at != '}';) {
		size_t item = item_length(at);
		bool fills = strcspn(at, "={") >= item;
		if (fills && used + item + 2 <= WIDTH)
			used += (size_t)fprintf(stream, " ");
		else
			used = (size_t)fprintf(stream, "\n%*s", indent + 2, "");
		print_folded(stream, at, item, indent + 2);
		used = fills ? used + item + 1 : WIDTH;
		at += item;
		if (*at == ',') {
			fputc(',', stream);
			at += 1 + (at[1] == ' ');
		}
	}
	fprintf(stream, "\n%*s%.*s", indent, "", at < end ? (int)(end - at) : 0, at);
}

static void print_text(FILE *stream, const char *text)
{
	char *escaped = escaped_copy(text);
	print_folded(stream, escaped, strlen(escaped), 0);
	fputc('\n', stream);
	free(escaped);
}

static void print_place(FILE *stream, struct json_object *reading, struct json_object *place)
{
	struct json_object *mapping = json_member(place, "mapping");
	print_known(stream, "", reading, "address", " is");
	print_known(stream, " ", place, "symbol", ",");
	print_known(stream, " thread ", place, "tls_of", "'s own,");
	print_known(stream, " on the stack of thread ", place, "stack_of", ",");
	print_known(stream, " in ", place, "library", ",");
	if (json_member_int(place, "namespace"))
		print_known(stream, " namespace ", place, "namespace", ",");
	print_known(stream, " in the mapping ", mapping, "start", "-");
	print_known(stream, "", mapping, "end", " ");
	print_known(stream, "", mapping, "rights", "");
	if (!json_object_equal(json_member(mapping, "name"), json_member(place, "library")))
		print_known(stream, " ", mapping, "name", "");
	fputs(mapping ? "\n" : " not mapped\n", stream);
}

static void print_reading(FILE *stream, struct json_object *reading, const struct command *command)
{
	struct json_object *place = json_member(reading, "place");
	struct bytes bytes = bytes_of(reading);
	if (place)
		print_place(stream, reading, place);
	if (bytes.digits && !json_member(command->request, "dump")) {
		print_known(stream, "(", reading, "type", ") ");
		fprintf(stream, "%ld %s at 0x%lx\n",
			COUNTED(json_member_int(reading, "size"), "byte", "bytes"), bytes.address);
	}
	bytes_dump(stream, &bytes);
	if (!place && json_member(reading, "text")) {
		print_known(stream, "(", reading, "type", ") ");
		print_text(stream, json_member_text(reading, "text"));
	}
}

static void view(FILE *stream, struct json_object *reply, const struct command *command)
{
	struct json_object *threads = json_member(reply, "threads");
	bool for_each = threads && !json_member(command->request, "thread");
	FOR_EACH_JSON (thread, for_each ? threads : NULL) {
		print_known(stream, "thread ", thread, "tid", "");
		print_known(stream, " (", thread, "name", ")");
		fputs(json_member(thread, "bytes") && json_member(command->request, "dump") ? ":\n"
											    : ": ",
		      stream);
		print_reading(stream, thread, command);
	}
	if (!for_each)
		print_reading(stream, reply, command);
	fflush(stream);
	view_gaps_briefly(reply);
}

static const struct option_spec options[] = {
	{ "thread", "TID", "just that thread", option_set_number,
	  .what = "a thread's id; give a number, as inspect shows it" },
	{ "hex", NULL, "show integers and characters in hexadecimal", option_set, .letter = 'x' },
	{ "all", NULL, "go on past 200 elements and 4,096 bytes", option_set },
	{ "dump", "BYTES", "EXPR is an address: show the memory there", option_set_number,
	  .what = "a size; give a number of bytes" },
	{ "where", NULL, "EXPR is an address: say what it is", option_set },
	{ 0 },
};

VERB(print) = {
	.name = "print",
	.place = 40,
	.method = "Print",
	.usage = "PID EXPR",
	.summary = "Show a variable, memory, or what an address is, with no stop",
	.examples = "  lateattach print 4242 'orders[3]->customer.name'\n"
		    "  lateattach print 4242 errno --thread 4250\n"
		    "  lateattach print 4242 '(int)libshop.so::count' --json\n"
		    "  lateattach print 4242 '&table' --dump 64\n"
		    "  lateattach print 4242 0x7f3c1a2b4e10 --where\n",
	.options = OPTIONS_PROCESS,
	.own_options = options,
	.operand = "expression",
	.required_operand = "an expression",
	.print_text = view,
};
