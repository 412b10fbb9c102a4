#include "agent/base/own_maps.h"

#include <fcntl.h>

#include "libattach/core/sys.h"

#define FIELDS_BEFORE_NAME 5

static uint64_t parse_address(const char **text)
{
	uint64_t value = 0;
	for (; **text && **text != '-' && **text != ' '; ++*text)
		value = value << 4 | (uint64_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
	*text += **text != '\0';
	return value;
}

// "start-end rwxp offset device inode   name"
static struct own_mapping parse_line(const char *line)
{
	struct own_mapping mapping = { .start = parse_address(&line) };
	mapping.end = parse_address(&line);
	mapping.writable = line[0] && line[1] == 'w';
	for (int field = 1; *line && (field < FIELDS_BEFORE_NAME || *line == ' '); line++)
		field += *line == ' ';
	mapping.name = line;
	return mapping;
}

bool own_maps_walk(own_mapping_visitor *visit, void *context)
{
	// The main thread may have exited, and /proc/self is its.
	long fd = SYS(openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	char text[4096] = "", line[1024];
	size_t length = 0;
	long size;
	bool more = true;
	while (more && (size = SYS(read, fd, text, sizeof(text))) > 0) {
		for (long at = 0; at < size && more; at++) {
			if (text[at] != '\n') {
				line[length] = text[at];
				length += length < sizeof(line) - 1;
				continue;
			}
			line[length] = '\0';
			length = 0;
			struct own_mapping mapping = parse_line(line);
			more = visit(context, &mapping);
		}
	}
	SYS(close, fd);
	return size >= 0;
}
