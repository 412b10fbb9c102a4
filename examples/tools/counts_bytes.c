// Counts the bytes that the program gives to write().
#include <lateattach/tool.h>
#include <unistd.h>

static _Atomic long written;
static ssize_t (*next_write)(int, const void *, size_t);

static ssize_t counted_write(int fd, const void *data, size_t size)
{
	ssize_t result = next_write(fd, data, size);
	written += result > 0 ? result : 0;
	return result;
}

int latt_tool_init(struct latt_tool *tool)
{
	written = 0;
	return latt_wrap(tool, "write", NULL, counted_write, &next_write, 0);
}

void latt_tool_fini(struct latt_tool *tool)
{
	latt_log(tool, "%ld bytes", written);
}
