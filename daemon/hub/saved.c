#include "daemon/hub/saved.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "daemon/hub/journal.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/base/task_stat.h"
#include "proto/hash.h"
#include "proto/macros.h"

#define FORMAT_VERSION 1
#define FILE_LIMIT (1 << 20)
#define NAME_SIZE 32
#define SUFFIX ".json"
#define LAST_ID_FILE "last-id"

// Ticks since boot come round again, so the boot is part of it.
int64_t saved_start_time(pid_t pid)
{
	char text[TASK_STAT_TEXT_SIZE], boot[64] = "";
	struct task_stat stat;
	if (file_read_at(AT_FDCWD, text, sizeof(text), "/proc/%d/stat", pid) <= 0 ||
	    !task_stat_parse(text, &stat))
		return 0;
	file_read_at(AT_FDCWD, boot, sizeof(boot), "/proc/sys/kernel/random/boot_id");
	return (int64_t)(hash_bytes((uint64_t)stat.birth, boot, sizeof(boot)) >> 1 | 1);
}

// Whole or not at all.
static bool replace(int directory, const char *name, const char *text)
{
	AUTO_CLOSE int fd =
		openat(directory, "new", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0)
		return false;
	errno = ENOSPC;
	return text && write(fd, text, strlen(text)) == (ssize_t)strlen(text) &&
	       renameat(directory, "new", directory, name) == 0;
}

static void name_file(const struct hub_stream *stream, char ret[NAME_SIZE])
{
	snprintf(ret, NAME_SIZE, "%ld" SUFFIX, stream->id);
}

bool saved_write(const struct hub *hub, const struct hub_stream *stream)
{
	AUTO_JSON struct json_object *object = json_object_new_object();
	json_add(object, "version", json_int(FORMAT_VERSION));
	json_add(object, "id", json_int(stream->id));
	json_add(object, "owner", identity_to_json(&stream->owner));
	json_add(object, "method", json_text(stream->method->name));
	json_add(object, "parameters", json_object_get(stream->parameters));
	json_add(object, "rule", stream->rule ? json_object_new_string(stream->rule) : NULL);
	json_add(object, "pid", json_int(stream->pid));
	json_add(object, "start_time", json_int(stream->start_time));
	json_add(object, "generation", json_int(stream->generation));
	char name[NAME_SIZE], last_id[NAME_SIZE];
	name_file(stream, name);
	snprintf(last_id, sizeof(last_id), "%ld\n", hub->last_stream);
	return replace(hub->state_directory, LAST_ID_FILE, last_id) &&
	       replace(hub->state_directory, name, json_object_to_json_string(object));
}

void saved_remove(const struct hub *hub, const struct hub_stream *stream)
{
	char name[NAME_SIZE];
	name_file(stream, name);
	unlinkat(hub->state_directory, name, 0);
}

static bool read_stream(struct json_object *object, struct hub_stream *ret)
{
	const char *method = json_member_text(object, "method"),
		   *rule = json_member_text(object, "rule");
	*ret = (struct hub_stream){ .id = json_member_int(object, "id"),
				    .method = method ? method_find(method) : NULL,
				    .parameters = json_member(object, "parameters"),
				    .pid = (pid_t)json_member_int(object, "pid"),
				    .start_time = json_member_int(object, "start_time"),
				    .generation = json_member_int(object, "generation") + 1 };
	if (json_member_int(object, "version") != FORMAT_VERSION || ret->id <= 0 || !ret->method ||
	    !(ret->method->traits & METHOD_STREAMS) ||
	    !json_object_is_type(ret->parameters, json_type_object))
		return false;
	AUTO_JSON struct json_object *failure = method_check(ret->method, ret->parameters);
	if (failure || !identity_from_json(json_member(object, "owner"), &ret->owner))
		return false;
	json_object_get(ret->parameters);
	ret->rule = rule ? strdup(rule) : NULL;
	return true;
}

static int is_stream_file(const struct dirent *entry)
{
	const char *dot = strrchr(entry->d_name, '.');
	return dot && strcmp(dot, SUFFIX) == 0;
}

static void read_file(struct hub *hub, const char *path, const char *name)
{
	AUTO_FREE char *text = file_read_all_at(hub->state_directory, name, FILE_LIMIT);
	AUTO_JSON struct json_object *object = text ? json_tokener_parse(text) : NULL;
	struct hub_stream *stream = malloc(sizeof(*stream));
	if (!stream || !read_stream(object, stream)) {
		journal(LOG_WARNING, NULL, "%s/%s is damaged, or of a later version; leaving it be",
			path, name);
		free(stream);
		return;
	}
	hub->last_stream = GREATER(hub->last_stream, stream->id);
	TAILQ_INSERT_TAIL(&hub->streams, stream, link);
}

// Its files say who workers are to become, so nobody else may have written them.
bool saved_open(struct hub *hub, const char *path)
{
	mkdir(path, 0700);
	hub->state_directory = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	const char *problem = NULL;
	if (hub->state_directory < 0 || fstat(hub->state_directory, &status) < 0)
		problem = strerror(errno);
	else if (status.st_uid != geteuid() || status.st_mode & (S_IRWXG | S_IRWXO))
		problem = "it is not ours alone";
	else if (flock(hub->state_directory, LOCK_EX | LOCK_NB) < 0)
		problem = "another daemon is using it";
	if (problem) {
		journal(LOG_ERR, NULL, "cannot keep state in %s: %s; give another with --state",
			path, problem);
		return false;
	}
	char last_id[NAME_SIZE] = "";
	file_read_at(hub->state_directory, last_id, sizeof(last_id), LAST_ID_FILE);
	hub->last_stream = GREATER(strtol(last_id, NULL, 10), 0);
	struct dirent **entries = NULL;
	int count = scandirat(hub->state_directory, ".", &entries, is_stream_file, versionsort);
	for (int i = 0; i < count; i++) {
		read_file(hub, path, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return true;
}
