#include <stdio.h>

#include "daemon/rules/match.h"
#include "daemon/rules/parse.h"
#include "unit.h"

#define UNIFIED "0::/system.slice/system-shop.slice/shop@a\\x2db.service/payload"
#define HYBRID "4:memory:/slurm/job_7:x/fake.service\n1:name=systemd:/_cpu.service\n0::/"

static bool matches(const char *conditions, const char *cgroups)
{
	char text[512];
	snprintf(text, sizeof(text), "[Rule]\nVersion=1\n[Attach]\nTool=events\n[Match]\n%s",
		 conditions);
	struct rule rule;
	struct rule_fault fault;
	assert_int_equal(rule_parse(text, strlen(text), &rule, &fault), RULE_GOOD);
	FOR_EACH (user, rule.lists[RULE_USER].values, rule.lists[RULE_USER].count)
		user->uid = (uid_t)(*user->text - '0');
	struct proc_entry subject = { -1, "/opt/shop[2]/bin/shop-with-a-long-name", "till",
				      "Name:\ttill\nUid:\t1\t2\t3\t4\n", (char *)cgroups };
	bool result = rule_matches(&rule, &subject);
	rule_deinit(&rule);
	return result;
}

static void an_executable_is_a_whole_path(void **state)
{
	assert_true(matches("Executable=/opt/shop[2]/bin/shop-with-a-long-name", ""));
	assert_true(matches("Executable=/opt/*/bin/shop-*", ""));
	assert_false(matches("Executable=/opt/*", ""));
	assert_false(matches("Executable=/opt/*/bin/shop", ""));
}

static void a_name_is_the_process_s_or_its_executable_s(void **state)
{
	assert_true(matches("Name=till", ""));
	assert_true(matches("Name=t?l[a-z]", ""));
	assert_true(matches("Name=shop-with-a-long-name", ""));
	assert_false(matches("Name=til", ""));
	assert_false(matches("Name=bin", ""));
}

static void the_user_is_the_effective_one(void **state)
{
	assert_true(matches("User=2", ""));
	assert_false(matches("User=1\nUser=3\nUser=4", ""));
}

static void a_cgroup_takes_in_those_below_it(void **state)
{
	assert_true(matches("Cgroup=/", UNIFIED));
	assert_true(matches("Cgroup=/system.slice/", UNIFIED));
	assert_true(matches("Cgroup=/*/*/shop@*/payload", UNIFIED));
	assert_true(matches("Cgroup=/slurm/job_7:x", HYBRID));
	assert_false(matches("Cgroup=/system", UNIFIED));
	assert_false(matches("Cgroup=/payload", UNIFIED));
	assert_false(matches("Cgroup=/", ""));
}

static void a_unit_is_any_that_holds_the_process(void **state)
{
	assert_true(matches("Unit=shop@a\\x2db", UNIFIED));
	assert_true(matches("Unit=shop@*.service", UNIFIED));
	assert_true(matches("Unit=system-shop.slice", UNIFIED));
	assert_true(matches("Unit=cpu", HYBRID));
	assert_false(matches("Unit=shop", UNIFIED));
	assert_false(matches("Unit=pay*", UNIFIED));
	assert_false(matches("Unit=fake", HYBRID));
}

static void every_key_must_match_by_any_of_its_values(void **state)
{
	assert_true(matches("Name=other\nUser=2\nName=till", ""));
	assert_false(matches("Name=till\nUser=0", ""));
	assert_false(matches("Name=other\nUser=2", ""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_executable_is_a_whole_path),
		cmocka_unit_test(a_name_is_the_process_s_or_its_executable_s),
		cmocka_unit_test(the_user_is_the_effective_one),
		cmocka_unit_test(a_cgroup_takes_in_those_below_it),
		cmocka_unit_test(a_unit_is_any_that_holds_the_process),
		cmocka_unit_test(every_key_must_match_by_any_of_its_values),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
