// The kernel's Documentation/gpu/drm-usage-stats.rst has the format.
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/gpu/gpu.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define MAX_FDINFO_SIZE (64 << 10)
#define MAX_ROWS 65536

// The first that fits a key is taken.
static const struct measure {
	const char *prefix, *name, *unit;
} measures[] = {
	{ "drm-engine-capacity-", "capacity", "engines" },
	{ "drm-engine-", "busy", "ns" },
	{ "drm-cycles-", "busy", "cycles" },
	{ "drm-total-cycles-", "elapsed", "cycles" },
	{ "drm-memory-", "memory", "bytes" },
	{ "drm-total-", "total", "bytes" },
	{ "drm-shared-", "shared", "bytes" },
	{ "drm-resident-", "resident", "bytes" },
	{ "drm-purgeable-", "purgeable", "bytes" },
	{ "drm-active-", "active", "bytes" },
};

static const char *copy_field(struct pool *pool, const char *text, const char *name)
{
	const char *value = file_field(text, name);
	char *copy = value ? pool_copy(pool, value, strcspn(value, "\n") + 1) : NULL;
	if (copy)
		copy[strcspn(value, "\n")] = '\0';
	return copy;
}

static bool are_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool is_listed(const struct latt_gpu *gpu, const struct latt_gpu_usage *client)
{
	FOR_EACH (row, gpu->usage, client->client == LATT_UNKNOWN ? 0 : gpu->usage_count)
		if ((*row)->client == client->client && are_equal((*row)->device, client->device))
			return true;
	return false;
}

static int64_t parse_amount(const char *text)
{
	char *unit;
	int64_t value = strtoll(text, &unit, 10), scaled;
	int64_t scale = has_prefix(unit, " KiB") ? 1 << 10 : has_prefix(unit, " MiB") ? 1 << 20 : 1;
	return unit == text || value < 0 || __builtin_mul_overflow(value, scale, &scaled)
		       ? LATT_UNKNOWN
		       : scaled;
}

// It changes the text. A client that is listed already is left out.
static void parse_usage(char *fdinfo, struct pool *pool, struct latt_gpu *gpu)
{
	struct latt_gpu_usage client = {
		.driver = copy_field(pool, fdinfo, "drm-driver"),
		.device = copy_field(pool, fdinfo, "drm-pdev"),
		.client = file_field_number(fdinfo, "drm-client-id", 10, LATT_UNKNOWN),
	};
	if (!client.driver || is_listed(gpu, &client))
		return;
	for (char *value; gpu->usage_count < MAX_ROWS && (value = strsep(&fdinfo, "\n"));) {
		const char *key = strsep(&value, ":");
		const struct measure *measure = measures, *end = measures + ARRAY_SIZE(measures);
		while (measure < end && !has_prefix(key, measure->prefix))
			measure++;
		struct latt_gpu_usage *row =
			value && measure < end ? POOL_APPEND(pool, gpu->usage, gpu->usage_count,
							     struct latt_gpu_usage)
					       : NULL;
		if (!row)
			continue;
		*row = client;
		row->of = pool_copy_text(pool, key + strlen(measure->prefix));
		row->measure = measure->name;
		row->value = parse_amount(value);
		row->unit = measure->unit;
	}
}

// By its name, since asking the file itself could block on a file system that hangs.
static bool is_drm_device(int directory, const char *name)
{
	char link[sizeof("/dev/accel/")] = "";
	return readlinkat(directory, name, link, sizeof(link) - 1) > 0 &&
	       (has_prefix(link, "/dev/dri/") || has_prefix(link, "/dev/accel/"));
}

const char *gpu_read_usage(const struct latt_process *process, struct pool *pool,
			   struct latt_gpu *gpu)
{
	int fd = openat(process->live_directory, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	if (!directory) {
		close_if_open(&fd);
		return "its descriptors cannot be listed";
	}
	for (const struct dirent *entry; (entry = readdir(directory));) {
		if (!is_drm_device(fd, entry->d_name))
			continue;
		char path[sizeof("fdinfo/") + sizeof(entry->d_name)];
		snprintf(path, sizeof(path), "fdinfo/%s", entry->d_name);
		AUTO_FREE char *text =
			file_read_all_at(process->live_directory, path, MAX_FDINFO_SIZE);
		if (text)
			parse_usage(text, pool, gpu);
	}
	closedir(directory);
	return gpu->usage_count < MAX_ROWS ? NULL : "it has more than 65,536 figures of DRM use";
}
