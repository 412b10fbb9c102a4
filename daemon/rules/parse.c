#include "daemon/rules/parse.h"

#include <stdio.h>
#include <string.h>

#include "daemon/rules/lines.h"
#include "libattach/base/scope.h"
#include "libattach/base/tool_name.h"
#include "proto/descriptor.h"
#include "proto/macros.h"

#define TEXT_OF(number) #number
#define VERSION_TEXT(number) TEXT_OF(number)
#define VERSION VERSION_TEXT(RULE_FORMAT_VERSION)

enum section {
	SECTION_RULE,
	SECTION_MATCH,
	SECTION_ATTACH,
	SECTION_COUNT,
};

static const char *const section_names[SECTION_COUNT] = { "Rule", "Match", "Attach" };

struct parser {
	struct rule rule;
	struct rule_fault *fault;
	struct line line;
	enum section section;
	int section_lines[SECTION_COUNT]; // 0 until it has come.
	bool has_version;
	uint32_t keys_seen;
};

#define FAIL(parser, ...) rule_fail((parser)->fault, (parser)->line.number, __VA_ARGS__)

struct key {
	enum section section;
	const char *name;
	bool (*read)(struct parser *parser, const struct key *key, const char *value);
	enum rule_key list; // RULE_LIST_KEYS if it comes only once.
};

static bool add(struct parser *parser, const struct key *key, char *value)
{
	size_t limit = key->list == RULE_TOOL ? MAX_TOOLS : RULE_MAX_VALUES;
	if (parser->rule.lists[key->list].count < limit)
		return rule_add(&parser->rule, key->list, value, parser->line.number,
				parser->fault);
	free(value);
	return FAIL(parser, "the limit for %s= is %zu lines; split the rule", key->name, limit);
}

static bool read_version(struct parser *parser, const struct key *key, const char *value)
{
	parser->has_version = strcmp(value, VERSION) == 0;
	return parser->has_version ||
	       FAIL(parser, "this lateattachd reads Version=" VERSION " only, and not '%.20s'",
		    value);
}

static bool read_word(struct parser *parser, const struct key *key, const char *value)
{
	return add(parser, key, strdup(value));
}

// The kernel's paths have no doubled or trailing slash.
static bool read_path(struct parser *parser, const struct key *key, const char *value)
{
	if (*value != '/')
		return FAIL(parser, "%s= takes a path that begins with /, and not '%.60s'",
			    key->name, value);
	char *path = strdup(value);
	if (path) {
		char *to = path + 1;
		for (const char *from = value + 1; *from; from++)
			if (*from != '/' || to[-1] != '/')
				*to++ = *from;
		to[to > path + 1 && to[-1] == '/' ? -1 : 0] = '\0';
	}
	return add(parser, key, path);
}

static bool read_unit(struct parser *parser, const struct key *key, const char *value)
{
	if (strchr(value, '/'))
		return FAIL(parser, "Unit= takes a unit's name; for a path, use Cgroup=");
	const char *dot = strrchr(value, '.');
	bool typed = value[strlen(value) - 1] == '*';
	static const char *const types[] = { ".service", ".scope", ".slice",
					     ".socket",	 ".mount", ".swap" };
	FOR_EACH (type, types, ARRAY_SIZE(types))
		typed |= dot && strcmp(dot, *type) == 0;
	char *unit;
	return add(parser, key,
		   asprintf(&unit, "%s%s", value, typed ? "" : ".service") < 0 ? NULL : unit);
}

static bool read_tool(struct parser *parser, const struct key *key, const char *value)
{
	size_t length = tool_location_length(value);
	if (!length || (*value != '/' && memchr(value, '/', length)))
		return FAIL(parser,
			    "Tool= takes a bundled tool's name, or a path that begins with /");
	if (strlen(value + length) > TOOL_OPTIONS_SIZE)
		return FAIL(parser,
			    "the tool's options are longer than the limit of %d bytes; pass it a "
			    "file instead",
			    TOOL_OPTIONS_SIZE - 1);
	FOR_EACH (tool, parser->rule.lists[RULE_TOOL].values, parser->rule.lists[RULE_TOOL].count)
		if (tool_names_clash(tool->text, value))
			return FAIL(parser, "line %d has a tool of that name already; drop one",
				    tool->line);
	return add(parser, key, strdup(value));
}

static bool read_boolean(struct parser *parser, const struct key *key, const char *value, bool *ret)
{
	static const char *const words[][2] = {
		{ "no", "yes" }, { "false", "true" }, { "off", "on" }, { "0", "1" }
	};
	FOR_EACH (pair, words, ARRAY_SIZE(words)) {
		*ret = strcasecmp(value, (*pair)[1]) == 0;
		if (*ret || strcasecmp(value, (*pair)[0]) == 0)
			return true;
	}
	return FAIL(parser, "%s= takes yes or no, and not '%.60s'", key->name, value);
}

static bool read_exact(struct parser *parser, const struct key *key, const char *value)
{
	return read_boolean(parser, key, value, &parser->rule.exact);
}

static bool read_isolate(struct parser *parser, const struct key *key, const char *value)
{
	return read_boolean(parser, key, value, &parser->rule.isolate);
}

static bool read_assume_seccomp_ok(struct parser *parser, const struct key *key, const char *value)
{
	return read_boolean(parser, key, value, &parser->rule.assume_seccomp_ok);
}

static const struct key keys[] = {
	{ SECTION_RULE, "Version", read_version, RULE_LIST_KEYS },
	{ SECTION_MATCH, "Executable", read_path, RULE_EXECUTABLE },
	{ SECTION_MATCH, "Name", read_word, RULE_NAME },
	{ SECTION_MATCH, "User", read_word, RULE_USER },
	{ SECTION_MATCH, "Cgroup", read_path, RULE_CGROUP },
	{ SECTION_MATCH, "Unit", read_unit, RULE_UNIT },
	{ SECTION_ATTACH, "Tool", read_tool, RULE_TOOL },
	{ SECTION_ATTACH, "Exact", read_exact, RULE_LIST_KEYS },
	{ SECTION_ATTACH, "Isolate", read_isolate, RULE_LIST_KEYS },
	{ SECTION_ATTACH, "AssumeSeccompOK", read_assume_seccomp_ok, RULE_LIST_KEYS },
};

static bool lacks_version(struct parser *parser)
{
	return FAIL(parser, "the file must begin with [Rule], and then Version=" VERSION);
}

static bool has_no_such_key(struct parser *parser)
{
	char known[128] = "";
	FOR_EACH (key, keys, ARRAY_SIZE(keys))
		if (key->section == parser->section)
			snprintf(known + strlen(known), sizeof(known) - strlen(known),
				 "%s%s=", *known ? ", " : "", key->name);
	return FAIL(parser, "[%s] has no key '%.60s'; it has %s", section_names[parser->section],
		    parser->line.name, known);
}

// The version comes first, so that a file in a later format is refused for being that.
static bool read_setting(struct parser *parser)
{
	const struct key *key = NULL;
	FOR_EACH (each, keys, ARRAY_SIZE(keys))
		key = strcasecmp(each->name, parser->line.name) == 0 ? each : key;
	if (!parser->section_lines[SECTION_RULE] ||
	    (!parser->has_version && (!key || key->read != read_version)))
		return lacks_version(parser);
	if (!key)
		return has_no_such_key(parser);
	if (key->section != parser->section)
		return FAIL(parser, "%s= belongs under [%s]", key->name,
			    section_names[key->section]);
	uint32_t bit = 1U << (key - keys);
	if (key->list == RULE_LIST_KEYS && parser->keys_seen & bit)
		return FAIL(parser, "%s= is given twice; drop one", key->name);
	parser->keys_seen |= bit;
	return key->read(parser, key, parser->line.value);
}

static bool read_section(struct parser *parser)
{
	enum section section = SECTION_RULE;
	while (section < SECTION_COUNT && strcasecmp(section_names[section], parser->line.name))
		section++;
	if (!parser->has_version && section != SECTION_RULE)
		return lacks_version(parser);
	if (section == SECTION_COUNT)
		return FAIL(parser,
			    "there is no section [%.60s]; there are [Rule], [Match], [Attach]",
			    parser->line.name);
	if (parser->section_lines[section])
		return FAIL(parser, "[%s] was on line %d already; give each rule a file of its own",
			    section_names[section], parser->section_lines[section]);
	parser->section = section;
	parser->section_lines[section] = parser->line.number;
	return true;
}

// The line to blame for what a section lacks: its own, or else the file's last.
static int line_of(const struct parser *parser, enum section section)
{
	return parser->section_lines[section] ? parser->section_lines[section]
					      : parser->line.number;
}

static bool is_complete(struct parser *parser)
{
	if (!parser->has_version)
		return lacks_version(parser);
	size_t conditions = 0;
	FOR_EACH (list, parser->rule.lists, RULE_MATCH_KEYS)
		conditions += list->count;
	if (!conditions)
		return rule_fail(parser->fault, line_of(parser, SECTION_MATCH),
				 "the rule does not say which processes; under [Match], give "
				 "Executable=, Name=, User=, Cgroup= or Unit=");
	return parser->rule.lists[RULE_TOOL].count ||
	       rule_fail(parser->fault, line_of(parser, SECTION_ATTACH),
			 "the rule has no tool; under [Attach], give Tool=");
}

static enum rule_parsed read_lines(struct parser *parser, struct lines lines)
{
	struct line line;
	for (enum line_kind kind; (kind = lines_next(&lines, &line, parser->fault)) != LINE_END;) {
		parser->line = line;
		if (kind == LINE_FAULT ||
		    !(kind == LINE_SECTION ? read_section(parser) : read_setting(parser)))
			return RULE_BAD;
	}
	if (!parser->line.number)
		return RULE_BLANK;
	return is_complete(parser) ? RULE_GOOD : RULE_BAD;
}

enum rule_parsed rule_parse(const char *text, size_t size, struct rule *ret,
			    struct rule_fault *fault_ret)
{
	AUTO_FREE char *copy = calloc(size + 1, 1);
	if (!copy) {
		rule_fail(fault_ret, 0, "out of memory");
		return RULE_BAD;
	}
	struct parser parser = { .fault = fault_ret };
	enum rule_parsed parsed = read_lines(&parser, lines_start(memcpy(copy, text, size), size));
	if (parsed == RULE_GOOD)
		*ret = parser.rule;
	else
		rule_deinit(&parser.rule);
	return parsed;
}

void rule_print(const struct rule *rule, FILE *stream)
{
	fprintf(stream, "%s:", rule->name);
	FOR_EACH (key, keys, ARRAY_SIZE(keys)) {
		if (key->list == RULE_LIST_KEYS)
			continue;
		FOR_EACH (value, rule->lists[key->list].values, rule->lists[key->list].count) {
			const char *quote = strchr(value->text, ' ') ? "\"" : "";
			fprintf(stream, " %s=%s%s%s", key->name, quote, value->text, quote);
		}
	}
	fprintf(stream, "%s%s%s\n", rule->exact ? " Exact=yes" : "",
		rule->isolate ? " Isolate=yes" : "",
		rule->assume_seccomp_ok ? " AssumeSeccompOK=yes" : "");
}
