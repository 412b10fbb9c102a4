// For each empty line, calls a function of its own 20 times, which throws at every other call. For
// any other line it says whether there is a probe where that function returns.
#include <unistd.h>

#include "target.h"

constexpr unsigned char TRAP = 0xcc;
static const volatile unsigned char *return_address;

__attribute__((noinline)) void naps(bool throws)
{
	return_address = static_cast<unsigned char *>(__builtin_return_address(0));
	usleep(2000);
	if (throws)
		throw 0;
}

int main()
{
	target_begin();
	puts("ready");
	for (char line[64]; fgets(line, sizeof(line), stdin);) {
		if (*line != '\n') {
			puts(*return_address == TRAP ? "yes" : "no");
			continue;
		}
		for (volatile int i = 0; i < 20; i = i + 1) {
			try {
				naps(i % 2);
			} catch (int) {
				continue;
			}
		}
		puts("done");
	}
}
