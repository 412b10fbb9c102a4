// Paths under another root. The kernel's own answers are the truth for our walk.
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "libattach/base/file.h"
#include "libattach/base/path.h"
#include "libattach/base/scope.h"
#include "tests/unit/unit.h"

#define RANDOM_PATHS 5000

static char directory[] = "/tmp/lateattach-path-XXXXXX";
static int root;

static int make_tree(void **state)
{
	static const char *const links[][2] = {
		{ "up", "../../.." },	{ "top", "/" },	    { "a/absolute", "/a/file" },
		{ "a/back", "../a/b" }, { "loop", "loop" }, { "a/b/outside", "/etc" },
	};
	root = open(mkdtemp(directory) ?: "", O_PATH | O_CLOEXEC);
	int failed = mkdirat(root, "a", 0700) || mkdirat(root, "a/b", 0700) ||
		     mknodat(root, "a/file", S_IFREG | 0600, 0) ||
		     mknodat(root, "a/b/file", S_IFREG | 0600, 0);
	FOR_EACH (link, links, ARRAY_SIZE(links))
		failed |= symlinkat((*link)[1], root, (*link)[0]);
	return failed;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

static int remove_tree(void **state)
{
	close(root);
	return nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static bool is_file(int fd, const char *path)
{
	return fd >= 0 && file_is_same(AT_FDCWD, file_path_of(fd).text, root, path);
}

static void nothing_leads_out(void **state)
{
	static const char *const paths[] = { "/../../a/file", "/up/a/file", "/top/a/absolute",
					     "/a/back/../file" };
	FOR_EACH (path, paths, ARRAY_SIZE(paths)) {
		AUTO_CLOSE int fd = path_walk_under(root, *path);
		assert_true(is_file(fd, "a/file"));
	}
	assert_int_equal(path_walk_under(root, "/a/b/outside/passwd"), -1);
	assert_int_equal(errno, ENOENT);
}

static int ask_kernel(const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	int fd;
	do
		fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN);
	return fd < 0 ? -errno : fd;
}

static void the_walk_agrees_with_the_kernel(void **state)
{
	static const char *const names[] = { "a",  "a",	  "b",	      "file", "..",   ".",	"",
					     "up", "top", "absolute", "back", "loop", "outside" };
	AUTO_CLOSE int top = ask_kernel("/");
	if (top < 0)
		SKIP("there is no openat2 here");
	uint64_t seed = 1;
	for (int i = 0; i < RANDOM_PATHS; i++) {
		char path[128], *end = path;
		for (int parts = 0; parts <= i % 6; parts++)
			end = stpcpy(stpcpy(end, "/"),
				     names[next_random(&seed) % ARRAY_SIZE(names)]);
		AUTO_CLOSE int truth = ask_kernel(path);
		AUTO_CLOSE int ours = path_walk_under(root, path);
		if (truth < 0 ? ours >= 0 || errno != -truth
			      : !is_file(ours, file_path_of(truth).text))
			fail_msg("they differ on %s", path);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_leads_out),
		cmocka_unit_test(the_walk_agrees_with_the_kernel),
	};
	return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
