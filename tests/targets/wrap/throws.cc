// Throws through a function of another library, which is caught just outside it or further up.
#include <cstdio>
#include <stdexcept>

#include "callee.h"
#include "target.h"

namespace
{
int unwound;

struct counter {
	~counter()
	{
		unwound++;
	}
};

void throw_now()
{
	[[maybe_unused]] counter inner;
	throw std::runtime_error("thrown");
}

void throw_deeper()
{
	[[maybe_unused]] counter outer;
	call_back(throw_now);
}

// The values live in registers that the unwinder has to restore.
__attribute__((noinline)) long catch_from(void (*function)(), long a, long b)
{
	try {
		call_back(function);
	} catch (const std::runtime_error &) {
		return way(a) + b;
	}
	return -1;
}
} // namespace

int main()
{
	target_begin();
	puts("ready");
	for (char line[20]; fgets(line, sizeof(line), stdin);) {
		unwound = 0;
		long near = catch_from(throw_now, line[0] - '0', 100);
		long far = catch_from(throw_deeper, line[0] - '0', 200);
		printf("%ld %ld %d\n", near, far, unwound);
	}
}
