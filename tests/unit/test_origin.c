#include <stdio.h>

#include "libattach/select/origin.h"
#include "proto/hosts.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "6b1f2c3d-0000-4e5f-8a9b-0c1d2e3f4a5b"

static struct pool pool;

// Spaces stand between the variables.
static struct origin origin_of(const char *variables, const char *cgroups)
{
	char bytes[512];
	size_t size = (size_t)snprintf(bytes, sizeof(bytes), "%s", variables);
	for (size_t i = 0; i < size; i++)
		bytes[i] = bytes[i] == ' ' ? '\0' : bytes[i];
	struct origin origin;
	origin_read(&origin, &(struct environment){ bytes, size }, cgroups, 0, &pool);
	return origin;
}

static bool is_in(const char *variables, const char *job)
{
	struct origin origin = origin_of(variables, "");
	return origin_is_in_job(&origin, job);
}

static void a_job_goes_by_each_of_its_ids(void **state)
{
	const char *slurm =
		"SLURM_JOB_ID=120 SLURM_STEP_ID=3 SLURM_ARRAY_JOB_ID=118 SLURM_ARRAY_TASK_ID=2";
	assert_true(is_in(slurm, "120") && is_in(slurm, "120.3") && is_in(slurm, "118_2.3"));
	assert_false(is_in(slurm, "12") || is_in(slurm, "1200") || is_in(slurm, "120.30"));
	assert_true(is_in("PBS_JOBID=77.head.site", "77") && is_in("PBS_JOBID=77.head", "77.head"));
	const char *flux = "SLURM_JOB_ID=9 FLUX_JOB_ID=ƒ32";
	assert_string_equal(origin_of(flux, "").visible.job, "ƒ32");
	assert_true(is_in(flux, "9") && is_in(flux, "f32") && is_in(flux, "117"));
	assert_true(is_in("JOB_ID=5 SGE_ROOT=/sge", "5"));
	assert_false(is_in("JOB_ID=5", "5") || is_in("XSLURM_JOB_ID=5", "5"));
}

static void the_innermost_launcher_gives_the_rank(void **state)
{
	struct latt_origin origin =
		origin_of("SLURM_STEP_ID=0 SLURM_PROCID=1 PMI_RANK=9 PMI_SIZE=16", "").visible;
	assert_true(origin.rank == 9 && origin.size == 16);
	const char *none[] = { "SLURM_PROCID=0", "PMI_RANK=-1", "PMI_RANK=", "RANK=1",
			       "PMI_RANK=99999999999999999999" };
	FOR_EACH (variables, none, ARRAY_SIZE(none))
		assert_true(origin_of(*variables, "").visible.rank == LATT_UNKNOWN);
}

static void cgroups_name_pods_containers_and_jobs(void **state)
{
	const char *containers[] = { "0::/system.slice/docker-" ID ".scope",
				     "3:cpu:/docker/" ID "\n0::/",
				     "0::/machine.slice/libpod-" ID ".scope/container" };
	FOR_EACH (cgroups, containers, ARRAY_SIZE(containers))
		assert_string_equal(origin_of("", *cgroups).visible.container, ID);
	assert_null(origin_of("", "0::/libpod-conmon-" ID ".scope").visible.container);
	assert_string_equal(origin_of("", "0::/lxc.payload.web/init.scope").visible.container,
			    "web");
	assert_string_equal(origin_of("", "2:pids:/kubepods/burstable/pod" UID "/" ID).visible.pod,
			    UID);
	assert_null(origin_of("", "0::/kubepods-burstable.slice/podman").visible.pod);
	struct latt_origin job =
		origin_of("", "0::/system.slice/slurmstepd.scope/job_7/step_2/user/task_0").visible;
	assert_string_equal(job.job, "7");
	assert_string_equal(job.step, "2");
	assert_null(origin_of("", "0::/mine/job_7").visible.job);
}

static void lists_of_hosts(void **state)
{
	const char *list = "login,n[08-11,3],r[1-2]c[1-12],gpu*";
	const char *in[] = { "login", "LOGIN.site", "n08", "n11", "n3", "r2c12", "gpu7" };
	const char *out[] = { "login2", "n8", "n12", "n03", "n", "r3c1", "r1c01", "" };
	FOR_EACH (host, in, ARRAY_SIZE(in))
		assert_true(hosts_contain(list, *host));
	FOR_EACH (host, out, ARRAY_SIZE(out))
		assert_false(hosts_contain(list, *host));
	const char *bad[] = { "", "a,", "n[", "n[]", "n[1-]", "n[1-2-3]", "n]", "n[a]", "*****" };
	FOR_EACH (each, bad, ARRAY_SIZE(bad))
		assert_false(hosts_list_is_valid(*each));
	assert_true(hosts_list_is_valid(list));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_job_goes_by_each_of_its_ids),
		cmocka_unit_test(the_innermost_launcher_gives_the_rank),
		cmocka_unit_test(cgroups_name_pods_containers_and_jobs),
		cmocka_unit_test(lists_of_hosts),
	};
	int failed = cmocka_run_group_tests(tests, NULL, NULL);
	pool_deinit(&pool);
	return failed;
}
