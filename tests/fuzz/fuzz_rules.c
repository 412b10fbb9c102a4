// The rules parser, and the matcher on what it accepts. Any text is a rule or has a line at fault,
// and it means the same after a trip through Windows.
#include "daemon/rules/match.h"
#include "daemon/rules/parse.h"
#include "libattach/base/scope.h"
#include "tests/fuzz/fuzz.h"

struct outcome {
	enum rule_parsed parsed;
	struct rule rule;
	struct rule_fault fault;
};

static struct outcome parse(const char *text, size_t size)
{
	struct outcome outcome = { 0 };
	outcome.parsed = rule_parse(text, size, &outcome.rule, &outcome.fault);
	return outcome;
}

static struct outcome parse_untidied(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = malloc(3 * size + 8);
	REQUIRE(text);
	char *to = stpcpy(text, "\xef\xbb\xbf");
	for (size_t i = 0; i < size; i++) {
		if (data[i] == '\n')
			to = stpcpy(to, i && data[i - 1] == '\r' ? "\n" : "\r\n\t");
		else
			*to++ = (char)data[i];
	}
	return parse(text, (size_t)(to - text));
}

static void require_same(const struct rule *a, const struct rule *b)
{
	REQUIRE(a->exact == b->exact && a->isolate == b->isolate &&
		a->assume_seccomp_ok == b->assume_seccomp_ok);
	for (enum rule_key key = 0; key < RULE_LIST_KEYS; key++) {
		REQUIRE(a->lists[key].count == b->lists[key].count);
		for (size_t i = 0; i < a->lists[key].count; i++)
			REQUIRE(strcmp(a->lists[key].values[i].text,
				       b->lists[key].values[i].text) == 0);
	}
}

// A process chooses its own name, and often those of its cgroups.
static void match_against(const struct rule *rule, const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = strndup((const char *)data, size);
	REQUIRE(text);
	rule_matches(rule, &(struct proc_entry){ -1, text, text, text, text });
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct outcome plain = parse((const char *)data, size), untidy = parse_untidied(data, size);
	REQUIRE(plain.parsed == untidy.parsed);
	if (plain.parsed == RULE_BAD) {
		REQUIRE(plain.fault.line >= 1 && (size_t)plain.fault.line <= size);
		REQUIRE(*plain.fault.text && strcmp(plain.fault.text, untidy.fault.text) == 0);
	}
	if (plain.parsed == RULE_GOOD) {
		size_t conditions = 0;
		FOR_EACH (list, plain.rule.lists, RULE_MATCH_KEYS)
			conditions += list->count;
		REQUIRE(conditions && plain.rule.lists[RULE_TOOL].count);
		require_same(&plain.rule, &untidy.rule);
		match_against(&plain.rule, data, size);
	}
	rule_deinit(&plain.rule);
	rule_deinit(&untidy.rule);
	return 0;
}
