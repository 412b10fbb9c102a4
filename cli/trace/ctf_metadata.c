// The metadata of our CTF traces. We read only what we write, a line at a time.
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/trace/ctf.h"
#include "cli/trace/fields.h"
#include "proto/macros.h"

#define SIGNATURE "/* CTF 1.8 */\n\nenv {\n\ttracer_name = \"lateattach\";\n"
#define OWN_FIELDS "\tuint8_t _field_count; struct own_field _fields[_field_count];\n"
#define END_OF_KIND "}; };\n"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the metadata says so");
_Static_assert(SCHEMA_MAX_FIELDS <= 32 && SCHEMA_KIND_LIMIT <= CTF_MAX_KINDS, "see ctf.h");

static const char *const type_names[] = {
	[LATT_FIELD_INT] = "int64_t",
	[LATT_FIELD_ADDRESS] = "address_t",
	[LATT_FIELD_STRING] = "string",
	[LATT_FIELD_REAL] = "real_t",
};

static const char types[] =
	"typealias integer { size = 8; align = 8; signed = false; } := uint8_t;\n"
	"typealias integer { size = 16; align = 8; signed = false; } := uint16_t;\n"
	"typealias integer { size = 32; align = 8; signed = false; } := uint32_t;\n"
	"typealias integer { size = 64; align = 8; signed = false; } := uint64_t;\n"
	"typealias integer { size = 32; align = 8; signed = true; } := int32_t;\n"
	"typealias integer { size = 64; align = 8; signed = true; } := int64_t;\n"
	"typealias integer { size = 32; align = 8; signed = false; base = 16; } := mask_t;\n"
	"typealias integer { size = 64; align = 8; signed = false; base = 16; } := address_t;\n"
	"typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := real_t;\n\n"
	"trace {\n"
	"\tmajor = 1;\n"
	"\tminor = 8;\n"
	"\tbyte_order = le;\n"
	"\tpacket.header := struct { uint32_t magic; uint64_t stream_instance_id; };\n"
	"};\n\n";

// Readers take an underscore off the front of a name, which can thus be a keyword.
static const char layout[] =
	"typealias integer {\n"
	"\tsize = 64; align = 8; signed = false; map = clock.monotonic.value;\n"
	"} := clock_t;\n\n"
	"struct own_field {\n"
	"\tstring _name;\n"
	"\tenum : uint8_t { null = 0, number = 1, address = 2, text = 3, real = 4 } type;\n"
	"\tvariant <type> {\n"
	"\t\tstruct { } null; int64_t number; address_t address; string text; real_t real;\n"
	"\t} _value;\n"
	"};\n\n"
	"stream {\n"
	"\tpacket.context := struct {\n"
	"\t\tclock_t timestamp_begin; clock_t timestamp_end;\n"
	"\t\tuint32_t content_size; uint32_t packet_size;\n"
	"\t};\n"
	"\tevent.header := struct { uint16_t id; clock_t timestamp; };\n"
	"\tevent.context := struct {\n"
	"\t\tuint64_t _seq; int64_t _time_ns; int32_t _pid; uint64_t _id;\n"
	"\t\tuint8_t _replayed; uint8_t _ours; mask_t _nulls; string _tool;\n"
	"\t};\n"
	"};\n";

void ctf_print_metadata(FILE *stream, const struct trace_clock *clock)
{
	fprintf(stream, SIGNATURE "\tformat_version = %d;\n};\n\n%s", TRACE_VERSION, types);
	// As LTTng names its clock, so that readers take the two for one.
	fputs("clock {\n\tname = \"monotonic\";\n", stream);
	if (*clock->boot_id)
		fprintf(stream, "\tuuid = \"%s\";\n", clock->boot_id);
	fprintf(stream, "\tfreq = %lld;\n\toffset = %ld;\n\tabsolute = true;\n};\n\n%s", NS_PER_S,
		clock->epoch_offset_ns, layout);
	for (uint32_t kind = 1; kind < SCHEMA_KIND_LIMIT; kind++) {
		const struct schema_event *schema = schema_find(kind);
		if (!schema)
			continue;
		fprintf(stream, "\nevent { id = %u; name = \"%s\"; fields := struct {\n", kind,
			schema->name);
		for (const struct schema_field *field = schema->fields; field->name; field++)
			fprintf(stream, "\t%s _%s;\n", type_names[field->type], field->name);
		fputs(kind == LATT_EVENT_RECORD ? OWN_FIELDS END_OF_KIND : END_OF_KIND, stream);
	}
}

static FILE *open_metadata(const char *directory, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/" CTF_METADATA, directory);
	return ctf_open_file(path);
}

bool ctf_is_ours(const char *directory)
{
	char path[PATH_MAX], head[sizeof(SIGNATURE)] = "";
	FILE *file = open_metadata(directory, path);
	bool ours = file && fread(head, sizeof(head) - 1, 1, file) && strcmp(head, SIGNATURE) == 0;
	if (file)
		fclose(file);
	return ours;
}

struct parser {
	struct ctf_kind *kinds, *open; // The latter while we are among its fields.
	int64_t version, offset_ns;
	char boot_id[40];
};

static bool parse_field(struct parser *parser, const char *line)
{
	struct ctf_kind *kind = parser->open;
	if (strcmp(line, END_OF_KIND) == 0) {
		parser->open = NULL;
		return true;
	}
	if (strcmp(line, OWN_FIELDS) == 0)
		return kind->has_own_fields = true;
	if (kind->field_count == ARRAY_SIZE(kind->fields))
		return false;
	struct ctf_field *field = &kind->fields[kind->field_count++];
	char type[16];
	if (sscanf(line, "%15s _%63[^;]", type, field->name) != 2)
		return false;
	for (size_t i = LATT_FIELD_INT; i < ARRAY_SIZE(type_names); i++)
		if (strcmp(type, type_names[i]) == 0)
			field->type = i;
	return field->type;
}

static bool parse_line(struct parser *parser, const char *line)
{
	if (parser->open)
		return parse_field(parser, line);
	char digits[20], name[64];
	if (sscanf(line, " format_version = %18[0-9]", digits) == 1)
		parser->version = strtoll(digits, NULL, 10);
	if (sscanf(line, " offset = %19[0-9]", digits) == 1)
		parser->offset_ns = strtoll(digits, NULL, 10);
	sscanf(line, " uuid = \"%36[^\"]", parser->boot_id);
	if (sscanf(line, "event { id = %5[0-9]; name = \"%63[^\"]", digits, name) != 2)
		return strncmp(line, "event", strlen("event")) != 0;
	long id = strtol(digits, NULL, 10);
	if (id >= CTF_MAX_KINDS)
		return false;
	parser->open = &parser->kinds[id];
	*parser->open = (struct ctf_kind){ .declared = true, .kind = schema_kind_named(name) };
	return true;
}

bool ctf_read_metadata(struct trace_reader *reader, const char *directory, struct ctf_kind *kinds)
{
	char path[PATH_MAX], line[256];
	FILE *file = open_metadata(directory, path);
	if (!file)
		return trace_unreadable(reader, path);
	struct parser parser = { kinds };
	int64_t number = 0;
	bool sound = true;
	for (; sound && fgets(line, sizeof(line), file); number++)
		sound = parse_line(&parser, line);
	fclose(file);
	trace_set_clock(reader, parser.boot_id, parser.offset_ns);
	if (!trace_check_version(reader, directory, parser.version))
		return false;
	return (sound && !parser.open) ||
	       trace_damaged(reader, path, "line", number, "this is not as we write it");
}
