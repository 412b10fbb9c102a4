// Throws, rethrows and catches, for libstdc++'s own probes.
#include <stdexcept>

extern "C" int juggle()
{
	try {
		try {
			throw std::runtime_error("ball");
		} catch (...) {
			throw;
		}
	} catch (const std::exception &) {
		return 1;
	}
}
