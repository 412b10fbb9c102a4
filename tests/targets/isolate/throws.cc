// A tool with an unwinder of its own, whose exceptions and threads' ends pass through libc.
#include <lateattach/tool.h>
#include <pthread.h>

#include <cstdlib>

namespace
{
struct announcer {
	latt_tool *tool;
	~announcer()
	{
		latt_log(tool, "unwound");
	}
};

void *leave(void *tool)
{
	[[maybe_unused]] announcer guard{ static_cast<latt_tool *>(tool) };
	pthread_exit(nullptr);
}

int refuse(const void *, const void *)
{
	throw 42;
}
} // namespace

int latt_tool_init(latt_tool *tool)
{
	pthread_t thread;
	if (pthread_create(&thread, nullptr, leave, tool) || pthread_join(thread, nullptr))
		return 1;
	int numbers[2] = {};
	try {
		std::qsort(numbers, 2, sizeof(*numbers), refuse);
	} catch (int thrown) {
		latt_log(tool, "caught %d", thrown);
	}
	return 0;
}
