#include "daemon/service/value.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "libattach/base/scope.h"
#include "proto/macros.h"
#include "proto/text.h"

#define REAL_SIZE 32
#define LEAST_REPEATS 10

// The fewest digits that read back as the same number.
static const char *spell_real(const struct latt_value *value, char text[REAL_SIZE])
{
	bool single = value->size == sizeof(float);
	for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, REAL_SIZE, "%.*g", digits, value->real);
		if ((single ? strtof(text, NULL) : strtod(text, NULL)) == value->real)
			break;
	}
	return text;
}

static struct json_object *bytes_to_json(const struct latt_value *value)
{
	AUTO_FREE char *text = malloc(value->count * 2 + 1);
	for (size_t i = 0; text && i < value->count; i++)
		snprintf(text + i * 2, 3, "%02x", value->bytes[i]);
	return text ? json_object_new_string_len(text, (int)value->count * 2) : NULL;
}

static struct json_object *items_to_json(const struct latt_value *value)
{
	bool is_array = value->kind == LATT_VALUE_ARRAY;
	struct json_object *whole = is_array ? json_object_new_array() : json_object_new_object();
	FOR_EACH (item, value->items, value->count) {
		AUTO_FREE char *name = is_array ? NULL : text_escape((*item)->name, false);
		if (is_array)
			json_object_array_add(whole, value_to_json(*item));
		else if (name)
			json_object_object_add(whole, name, value_to_json(*item));
	}
	return whole;
}

struct json_object *value_to_json(const struct latt_value *value)
{
	char text[REAL_SIZE];
	switch (value->kind) {
	case LATT_VALUE_SIGNED:
		return json_object_new_int64((int64_t)value->integer);
	case LATT_VALUE_UNSIGNED:
		return json_object_new_uint64(value->integer);
	case LATT_VALUE_BOOLEAN:
		return json_object_new_boolean(value->integer != 0);
	case LATT_VALUE_REAL:
		spell_real(value, text);
		if (!isfinite(value->real))
			return json_text(text);
		if (!strpbrk(text, ".e"))
			memcpy(text + strlen(text), ".0", 3);
		return json_object_new_double_s(value->real, text);
	case LATT_VALUE_POINTER:
		return json_address(value->integer);
	case LATT_VALUE_ENUM:
	case LATT_VALUE_STRING:
		return json_text(value->text);
	case LATT_VALUE_BYTES:
		return bytes_to_json(value);
	case LATT_VALUE_ARRAY:
	case LATT_VALUE_STRUCT:
		return items_to_json(value);
	default:
		return NULL;
	}
}

static void write_value(FILE *stream, const struct latt_value *value, bool hex);

static void write_string(FILE *stream, const struct latt_value *value)
{
	static const char special[] = "\"\\\n\t\r", letters[] = "\"\\ntr";
	if (value->integer)
		fprintf(stream, "0x%lx ", value->integer);
	fputc('"', stream);
	for (const char *at = value->text; *at; at++) {
		const char *found = strchr(special, *at);
		if (found)
			fputc('\\', stream);
		fputc(found ? letters[found - special] : *at, stream);
	}
	fputs(value->cut ? "\"..." : "\"", stream);
}

static bool are_equal(const struct latt_value *a, const struct latt_value *b)
{
	if (a->kind != b->kind || a->integer != b->integer || a->real != b->real ||
	    a->count != b->count || a->cut != b->cut || !a->text != !b->text ||
	    (a->text && strcmp(a->text, b->text) != 0) ||
	    (a->bytes && memcmp(a->bytes, b->bytes, a->count) != 0))
		return false;
	for (size_t i = 0; a->items && i < a->count; i++)
		if (!are_equal(a->items[i], b->items[i]) ||
		    (a->items[i]->name && strcmp(a->items[i]->name, b->items[i]->name) != 0))
			return false;
	return true;
}

static void write_items(FILE *stream, const struct latt_value *value, bool hex)
{
	fputc('{', stream);
	for (size_t at = 0, run; at < value->count; at += run) {
		const struct latt_value *item = value->items[at];
		for (run = 1; !item->name && at + run < value->count; run++)
			if (!are_equal(item, value->items[at + run]))
				break;
		fprintf(stream, "%s%s%s", at ? ", " : "", item->name ? item->name : "",
			item->name ? " = " : "");
		write_value(stream, item, hex);
		if (run >= LEAST_REPEATS)
			fprintf(stream, " <repeats %zu times>", run);
		else
			run = 1;
	}
	fputs(value->cut ? "...}" : "}", stream);
}

static void write_integer(FILE *stream, const struct latt_value *value, bool hex)
{
	uint64_t mask = value->size < 8 ? (1ULL << value->size * 8) - 1 : UINT64_MAX;
	if (hex) {
		fprintf(stream, "0x%lx", value->integer & mask);
	} else if (value->kind == LATT_VALUE_BOOLEAN) {
		fputs(value->integer ? "true" : "false", stream);
	} else if (value->kind == LATT_VALUE_ENUM) {
		fputs(value->text, stream);
	} else {
		fprintf(stream, value->kind == LATT_VALUE_SIGNED ? "%ld" : "%lu", value->integer);
		if (value->text)
			fprintf(stream, " %s", value->text);
	}
}

static void write_value(FILE *stream, const struct latt_value *value, bool hex)
{
	char text[REAL_SIZE];
	switch (value->kind) {
	case LATT_VALUE_UNKNOWN:
		fprintf(stream, "<%s>", value->text);
		break;
	case LATT_VALUE_REAL:
		fputs(spell_real(value, text), stream);
		break;
	case LATT_VALUE_POINTER:
		fprintf(stream, "0x%lx", value->integer);
		if (value->text)
			fprintf(stream, " <%s>", value->text);
		break;
	case LATT_VALUE_STRING:
		write_string(stream, value);
		break;
	case LATT_VALUE_BYTES:
		fputs("<bytes", stream);
		FOR_EACH (byte, value->bytes, value->count)
			fprintf(stream, " %02x", *byte);
		fputs(value->cut ? "...>" : ">", stream);
		break;
	case LATT_VALUE_ARRAY:
	case LATT_VALUE_STRUCT:
		write_items(stream, value, hex);
		break;
	default:
		write_integer(stream, value, hex);
	}
}

struct json_object *value_to_text(const struct latt_value *value, bool hex)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	if (!stream)
		return NULL;
	write_value(stream, value, hex);
	return fclose(stream) == 0 ? json_text(text) : NULL;
}
