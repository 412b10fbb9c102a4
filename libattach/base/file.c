#include "libattach/base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "libattach/base/scope.h"

#define FIRST_CAPACITY 16384

ssize_t file_read_at(int directory, char *buffer, size_t size, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);
	AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, buffer, size - 1);
	buffer[length < 0 ? 0 : length] = '\0';
	return length;
}

char *file_read_all(int fd, size_t limit, size_t *size_ret)
{
	char *text = NULL;
	for (size_t size = 0, capacity = 0;;) {
		if (size + 1 >= capacity) {
			capacity = capacity ? capacity * 2 : FIRST_CAPACITY;
			errno = EFBIG;
			char *bigger = size > limit ? NULL : realloc(text, capacity);
			if (!bigger)
				break;
			text = bigger;
		}
		ssize_t length = read(fd, text + size, capacity - size - 1);
		if (length < 0)
			break;
		size += (size_t)length;
		if (length == 0) {
			text[size] = '\0';
			if (size_ret)
				*size_ret = size;
			return text;
		}
	}
	free(text);
	return NULL;
}

char *file_read_all_at(int directory, const char *path, size_t limit)
{
	AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? NULL : file_read_all(fd, limit, NULL);
}

char *file_read_link(int directory, const char *path)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(directory, path, target, sizeof(target));
	return length < 0 ? NULL : strndup(target, (size_t)length);
}

size_t file_path_length(const char *path)
{
	const char *mark = strrchr(path, ' ');
	return mark && strcmp(mark, " (deleted)") == 0 ? (size_t)(mark - path) : strlen(path);
}

const char *file_field(const char *text, const char *name)
{
	size_t length = strlen(name);
	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (strncmp(line, name, length) == 0 && line[length] == ':')
			return line + length + 1 + strspn(line + length + 1, " \t");
	}
	return NULL;
}

int64_t file_field_number(const char *text, const char *name, int base, int64_t otherwise)
{
	const char *value = file_field(text, name);
	return value ? (int64_t)strtoull(value, NULL, base) : otherwise;
}

bool file_is_same(int directory_a, const char *path_a, int directory_b, const char *path_b)
{
	struct stat a, b;
	return fstatat(directory_a, path_a, &a, 0) == 0 &&
	       fstatat(directory_b, path_b, &b, 0) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

struct fd_path file_path_of(int fd)
{
	struct fd_path path;
	snprintf(path.text, sizeof(path.text), "/proc/thread-self/fd/%d", fd);
	return path;
}
