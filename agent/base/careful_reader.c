#include "agent/base/careful_reader.h"

#include <fcntl.h>

#include "libattach/core/sys.h"

static bool read_carefully(const struct reader *reader, uint64_t address, void *buffer, size_t size)
{
	long memory = ((const struct careful_reader *)reader)->memory;
	return SYS(pread64, memory, buffer, size, address) == (long)size;
}

struct careful_reader careful_reader_open(void)
{
	return (struct careful_reader){
		{ read_carefully },
		SYS(openat, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY | O_CLOEXEC),
	};
}

void careful_reader_close(const struct careful_reader *careful)
{
	if (careful->memory >= 0)
		SYS(close, careful->memory);
}
