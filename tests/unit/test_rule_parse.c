#include <stdio.h>
#include <stdlib.h>

#include "daemon/rules/parse.h"
#include "unit.h"

#define HEAD "[Rule]\nVersion=1\n"
#define MATCH HEAD "[Match]\n"
#define ATTACH MATCH "Name=shop\n[Attach]\n"

static const char clean[] = HEAD "# The shop.\n"
				 "[Match]\n"
				 "Executable=/opt/shop/bin/*\n"
				 "Name=\"Web Content\"\n"
				 "Name=café\n"
				 "User=shop\n"
				 "Cgroup=/system.slice\n"
				 "Unit=shop.service\n"
				 "[Attach]\n"
				 "Tool=events:only=library+thread\n"
				 "Tool=/opt/a:b/mine.so\n"
				 "Exact=yes\n";

static void assert_list(const struct rule *rule, enum rule_key key, const char *expected)
{
	char joined[256] = "";
	FOR_EACH (value, rule->lists[key].values, rule->lists[key].count)
		snprintf(joined + strlen(joined), sizeof(joined) - strlen(joined), "%s|",
			 value->text);
	assert_string_equal(joined, expected);
}

static struct rule parse_good(const char *text)
{
	struct rule rule;
	struct rule_fault fault = { 0 };
	if (rule_parse(copy_to_edge(text, strlen(text)), strlen(text), &rule, &fault) != RULE_GOOD)
		fail_msg("line %d: %s", fault.line, fault.text);
	return rule;
}

static void assert_reads_as_clean(const char *text)
{
	struct rule rule = parse_good(text);
	assert_list(&rule, RULE_EXECUTABLE, "/opt/shop/bin/*|");
	assert_list(&rule, RULE_NAME, "Web Content|café|");
	assert_list(&rule, RULE_USER, "shop|");
	assert_list(&rule, RULE_CGROUP, "/system.slice|");
	assert_list(&rule, RULE_UNIT, "shop.service|");
	assert_list(&rule, RULE_TOOL, "events:only=library+thread|/opt/a:b/mine.so|");
	assert_true(rule.exact);
	assert_false(rule.assume_seccomp_ok);
	assert_int_equal(rule.lists[RULE_USER].values[0].line, 8);
	rule_deinit(&rule);
}

static void untidy_files_read_as_clean_ones(void **state)
{
	static const struct {
		const char *start, *equals, *line_end;
	} styles[] = {
		{ "", "=", "\n" },
		{ "", "=", "\r\n" },
		{ "", "=", "\r" },
		{ "", "=", "\r\r\n" },
		{ "\xef\xbb\xbf", "=", "\r\n" },
		{ "", "=", " # a \"comment\"\n" },
		{ "  ", " = ", " \t\n\t " },
		{ "", "\xc2\xa0=\t", "\xc2\xa0\n" },
	};
	FOR_EACH (style, styles, ARRAY_SIZE(styles)) {
		char text[1024], *to = stpcpy(text, style->start);
		bool in_key = true;
		for (const char *from = clean; *from; from++) {
			char itself[] = { *from, '\0' };
			to = stpcpy(to, *from == '\n'		 ? style->line_end
					: *from == '=' && in_key ? style->equals
								 : itself);
			in_key = *from == '\n' || (in_key && *from != '=');
		}
		assert_reads_as_clean(text);
		*(to - strlen(style->line_end)) = '\0';
		assert_reads_as_clean(text);
	}
}

static void values_are_put_as_the_kernel_and_systemd_have_them(void **state)
{
	struct rule rule = parse_good("[ rule ]\nversion='1'\n[ATTACH]\ntool=events\n"
				      "AssumeSeccompOK=On\n[Match]\nCgroup=//a///b/\nCgroup=/\n"
				      "Unit=php8.2-fpm\nUnit=shop@*\nUnit=user.slice\n"
				      "Name=C#\nName='a\xc2\xa0#'\n");
	assert_list(&rule, RULE_NAME, "C#|a #|");
	assert_list(&rule, RULE_CGROUP, "/a/b|/|");
	assert_list(&rule, RULE_UNIT, "php8.2-fpm.service|shop@*|user.slice|");
	assert_true(rule.assume_seccomp_ok);
	rule_deinit(&rule);
}

static void assert_bad(const char *text, size_t size, int line, const char *part)
{
	struct rule rule;
	struct rule_fault fault;
	assert_int_equal(rule_parse(text, size, &rule, &fault), RULE_BAD);
	if (fault.line != line || !strstr(fault.text, part))
		fail_msg("expected line %d: %s, and got line %d: %s", line, part, fault.line,
			 fault.text);
}

static void each_fault_has_its_line_and_cause(void **state)
{
	static const struct {
		const char *text;
		int line;
		const char *part;
	} cases[] = {
		{ "Version=1\n", 1, "must begin with [Rule]" },
		{ "\n[Match]\nName=shop\n", 2, "must begin with [Rule]" },
		{ "[Rule]\n", 1, "Version=1" },
		{ "[Rule]\nVersion=2\nNovelty=yes\n", 2, "Version=1 only" },
		{ HEAD "Version=1\n", 3, "twice" },
		{ HEAD "[Matches]\n", 3, "no section [Matches]" },
		{ HEAD "[Match\n", 3, "brackets" },
		{ HEAD "Name=shop\n", 3, "belongs under [Match]" },
		{ MATCH "Exe=/bin/sh\n", 4, "no key 'Exe'; it has Executable=, Name=" },
		{ MATCH "shop\n", 4, "expected Key=value" },
		{ MATCH "Name=\n", 4, "no value" },
		{ MATCH "Name=\"\"\n", 4, "no value" },
		{ MATCH "Name=shop till\n", 4, "quotes" },
		{ MATCH "Name= # ours\n", 4, "no value" },
		{ MATCH "Name=\"shop\n", 4, "closing quote" },
		{ MATCH "Name=caf\xe9\n", 4, "UTF-8" },
		{ MATCH "Name=a\033b\n", 4, "control character" },
		{ MATCH "Executable=shop\n", 4, "begins with /" },
		{ MATCH "Unit=/system.slice\n", 4, "Cgroup=" },
		{ MATCH "[Attach]\nTool=events\n", 3, "which processes" },
		{ MATCH "Name=shop\n", 4, "no tool" },
		{ ATTACH "Tool=./mine.so\n", 6, "begins with /" },
		{ ATTACH "Tool=:a=b\n", 6, "bundled tool's name" },
		{ ATTACH "Tool=events:a=b\nTool=/opt/events.so.1\n", 7, "line 6 has a tool" },
		{ ATTACH "Exact=maybe\n", 6, "yes or no" },
		{ ATTACH "Tool=events\n[Match]\n", 7, "on line 3 already" },
	};
	FOR_EACH (each, cases, ARRAY_SIZE(cases))
		assert_bad(each->text, strlen(each->text), each->line, each->part);
	assert_bad("\xff\xfe[\0R\0", 6, 1, "UTF-16");
}

static void limits_are_named(void **state)
{
	char text[4096], *to = stpcpy(text, ATTACH);
	for (int i = 0; i < 33; i++)
		to += sprintf(to, "Tool=/%d.so\n", i);
	assert_bad(text, strlen(text), 38, "32 lines");
	snprintf(text, sizeof(text), ATTACH "Tool=events:a=%01021d", 0);
	struct rule rule = parse_good(text);
	rule_deinit(&rule);
	snprintf(text, sizeof(text), ATTACH "Tool=events:a=%01022d", 0);
	assert_bad(text, strlen(text), 6, "1023 bytes");
}

static void a_file_of_comments_is_no_rule(void **state)
{
	static const char *const texts[] = { "", "\xef\xbb\xbf", "# [Rule]\r\n ; caf\xe9\n\n" };
	struct rule rule;
	struct rule_fault fault;
	FOR_EACH (text, texts, ARRAY_SIZE(texts))
		assert_int_equal(rule_parse(*text, strlen(*text), &rule, &fault), RULE_BLANK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(untidy_files_read_as_clean_ones),
		cmocka_unit_test(values_are_put_as_the_kernel_and_systemd_have_them),
		cmocka_unit_test(each_fault_has_its_line_and_cause),
		cmocka_unit_test(limits_are_named),
		cmocka_unit_test(a_file_of_comments_is_no_rule),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
