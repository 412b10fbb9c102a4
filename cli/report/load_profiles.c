#include "cli/report/load_profiles.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/base/thread.h"
#include "profile/formats.h"
#include "profile/merge.h"
#include "proto/macros.h"

#define NO_SHARED_TYPE "it measures nothing that the files before it do"

// A run of files. It reads its first half and has another thread read the second, so that the
// merging is spread too.
struct share {
	const char *const *paths;
	size_t count, cores;
	struct profile *sum;
	const char *culprit; // NULL if all went well.
	struct profile_complaint complaint;
};

static struct profile *load_file(const char *path, struct profile_complaint *complaint)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t size = 0;
	AUTO_FREE char *data = fd < 0 ? NULL : file_read_all(fd, PROFILE_MAX_FILE_SIZE, &size);
	if (data)
		return profile_read(data, size, complaint);
	profile_complain(complaint, "%s", strerror(errno));
	return NULL;
}

// Takes `profile`, which is NULL if `path` has failed.
static void add(struct share *share, struct profile *profile, const char *path)
{
	if (!profile) {
		share->culprit = path;
	} else if (!share->sum) {
		share->sum = profile;
		return;
	} else if (!profile_merge(share->sum, profile) || share->sum->fault) {
		profile_complain(&share->complaint, "%s", share->sum->fault ?: NO_SHARED_TYPE);
		share->culprit = path;
	}
	profile_destroy(profile);
}

// NOLINTNEXTLINE(misc-no-recursion): each call halves the cores.
static void *load_share(void *context)
{
	struct share *share = context;
	size_t kept = (share->count + 1) / 2;
	struct share rest = { share->paths + kept, share->count - kept, share->cores / 2 };
	pthread_t thread;
	if (!rest.count || !rest.cores || thread_start_apart(load_share, &rest, &thread) != 0) {
		FOR_EACH (path, share->paths, share->culprit ? 0 : share->count)
			add(share, load_file(*path, &share->complaint), *path);
		return NULL;
	}
	share->count = kept;
	share->cores -= rest.cores;
	load_share(share);
	pthread_join(thread, NULL);
	if (!share->culprit && !rest.culprit) {
		add(share, rest.sum, *rest.paths);
		return NULL;
	}
	if (!share->culprit) {
		share->culprit = rest.culprit;
		share->complaint = rest.complaint;
	}
	profile_destroy(rest.sum);
	return NULL;
}

struct profile *load_profiles(const char *const *paths)
{
	cpu_set_t cpus;
	struct share all = { paths, 0, 1 };
	while (paths[all.count])
		all.count++;
	if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0)
		all.cores = (size_t)CPU_COUNT(&cpus);
	load_share(&all);
	if (!all.culprit)
		return all.sum;
	message("%s: %s; mend the file, or leave it out", all.culprit, all.complaint.text);
	profile_destroy(all.sum);
	return NULL;
}
