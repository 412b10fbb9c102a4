#include "proto/json_writer.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "proto/macros.h"
#include "proto/text.h"

#define BRIEFLY_ESCAPED "\"\\\b\f\n\r\t"
#define BRIEF_ESCAPES "\"\\bfnrt"

struct json_writer {
	FILE *stream; // NULL if it builds.
	bool needs_comma;
	size_t depth;
	struct json_object *root, *open[8];
};

// The user data of a stand-in, which is a boolean: json-c gives those none of its own.
struct deferred {
	json_writing *write;
	const void *subject;
};

static bool is_plain(char byte)
{
	return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

// Returns how many bytes that was.
static size_t print_unusual(const char *text, FILE *stream)
{
	uint32_t code_point = 0;
	size_t length = text_decode(text, &code_point);
	const char *brief = length == 1 ? strchr(BRIEFLY_ESCAPED, *text) : NULL;
	if (brief)
		fprintf(stream, "\\%c", BRIEF_ESCAPES[brief - BRIEFLY_ESCAPED]);
	else if (!length)
		fprintf(stream, "\\\\x%02x", (unsigned char)*text);
	else if (text_is_control(code_point))
		fprintf(stream, "\\u%04x", code_point);
	else
		fwrite(text, 1, length, stream);
	return length ?: 1;
}

// json-c's own printer builds the whole text first, and escapes only the controls below U+0020.
static void print_string(const char *text, FILE *stream)
{
	putc_unlocked('"', stream);
	while (*text) {
		size_t plain = 0;
		while (is_plain(text[plain]))
			plain++;
		fwrite_unlocked(text, 1, plain, stream);
		text += plain;
		if (*text)
			text += print_unusual(text, stream);
	}
	putc_unlocked('"', stream);
}

static void print_integer(bool negative, uint64_t digits, FILE *stream)
{
	char text[sizeof("-18446744073709551615")], *end = text + sizeof(text), *at = end;
	do
		*--at = (char)('0' + digits % 10);
	while (digits /= 10);
	if (negative)
		*--at = '-';
	fwrite_unlocked(at, 1, (size_t)(end - at), stream);
}

// Prints what comes before a value, and returns where that is to go.
static FILE *print_key(struct json_writer *writer, const char *key)
{
	if (writer->needs_comma)
		putc_unlocked(',', writer->stream);
	writer->needs_comma = true;
	if (key) {
		print_string(key, writer->stream);
		putc_unlocked(':', writer->stream);
	}
	return writer->stream;
}

static struct json_object *add(struct json_writer *writer, const char *key,
			       struct json_object *value)
{
	if (!writer->depth)
		writer->root = value;
	else if (key)
		json_add(writer->open[writer->depth - 1], key, value);
	else
		json_object_array_add(writer->open[writer->depth - 1], value);
	return value;
}

static void begin(struct json_writer *writer, const char *key, char bracket)
{
	if (writer->stream) {
		putc_unlocked(bracket, print_key(writer, key));
		writer->needs_comma = false;
		return;
	}
	assert(writer->depth < ARRAY_SIZE(writer->open));
	struct json_object *opened =
		add(writer, key,
		    bracket == '{' ? json_object_new_object() : json_object_new_array_ext(1));
	writer->open[writer->depth++] = opened;
}

static void end(struct json_writer *writer, char bracket)
{
	if (writer->stream)
		putc_unlocked(bracket, writer->stream);
	else
		writer->depth--;
	writer->needs_comma = true;
}

void json_begin_object(struct json_writer *writer, const char *key)
{
	begin(writer, key, '{');
}

void json_end_object(struct json_writer *writer)
{
	end(writer, '}');
}

void json_begin_array(struct json_writer *writer, const char *key)
{
	begin(writer, key, '[');
}

void json_end_array(struct json_writer *writer)
{
	end(writer, ']');
}

void json_put_null(struct json_writer *writer, const char *key)
{
	if (writer->stream)
		fputs_unlocked("null", print_key(writer, key));
	else
		add(writer, key, NULL);
}

void json_put_bool(struct json_writer *writer, const char *key, bool value)
{
	if (writer->stream)
		fputs_unlocked(value ? "true" : "false", print_key(writer, key));
	else
		add(writer, key, json_object_new_boolean(value));
}

void json_put_int(struct json_writer *writer, const char *key, int64_t value)
{
	if (value == LATT_UNKNOWN)
		json_put_null(writer, key);
	else if (writer->stream)
		print_integer(value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value,
			      print_key(writer, key));
	else
		add(writer, key, json_int(value));
}

void json_put_text(struct json_writer *writer, const char *key, const char *bytes)
{
	if (!bytes)
		json_put_null(writer, key);
	else if (writer->stream)
		print_string(bytes, print_key(writer, key));
	else
		add(writer, key, json_text(bytes));
}

void json_put_address(struct json_writer *writer, const char *key, uint64_t value)
{
	char buffer[TEXT_ADDRESS_SIZE];
	json_put_text(writer, key, text_address(value, buffer));
}

void json_put_pointer(struct json_writer *writer, const char *key, uint64_t value)
{
	if (value)
		json_put_address(writer, key, value);
	else
		json_put_null(writer, key);
}

// NOLINTNEXTLINE(misc-no-recursion): our replies are a few levels deep.
static void print_tree(struct json_writer *writer, const char *key, struct json_object *tree)
{
	enum json_type type = json_object_get_type(tree);
	const struct deferred *deferred =
		type == json_type_boolean ? json_object_get_userdata(tree) : NULL;
	if (type == json_type_string) {
		json_put_text(writer, key, json_object_get_string(tree));
	} else if (type == json_type_int) {
		int64_t number = json_object_get_int64(tree);
		print_integer(number < 0,
			      number < 0 ? -(uint64_t)number : json_object_get_uint64(tree),
			      print_key(writer, key));
	} else if (type == json_type_array) {
		json_begin_array(writer, key);
		FOR_EACH_JSON (item, tree)
			print_tree(writer, NULL, item);
		json_end_array(writer);
	} else if (type == json_type_object) {
		json_begin_object(writer, key);
		json_object_object_foreach (tree, name, member)
			print_tree(writer, name, member);
		json_end_object(writer);
	} else if (deferred) {
		deferred->write(writer, key, deferred->subject);
	} else {
		fputs_unlocked(json_object_to_json_string(tree), print_key(writer, key));
	}
}

void json_put_tree(struct json_writer *writer, const char *key, struct json_object *tree)
{
	if (writer->stream)
		print_tree(writer, key, tree);
	else
		add(writer, key, json_object_get(tree));
}

struct json_object *json_build(json_writing *write, const void *subject)
{
	struct json_writer writer = { NULL };
	write(&writer, NULL, subject);
	return writer.root;
}

struct json_object *json_defer(json_writing *write, const void *subject)
{
	struct deferred *deferred = malloc(sizeof(*deferred));
	struct json_object *stand_in = deferred ? json_object_new_boolean(false) : NULL;
	if (!stand_in) {
		free(deferred);
		return json_build(write, subject);
	}
	*deferred = (struct deferred){ write, subject };
	json_object_set_userdata(stand_in, deferred, json_object_free_userdata);
	return stand_in;
}

void json_print_bare(struct json_object *object, FILE *stream)
{
	print_tree(&(struct json_writer){ stream }, NULL, object);
}

void json_print(struct json_object *object, FILE *stream)
{
	json_print_bare(object, stream);
	putc_unlocked('\n', stream);
}
