// Threads that wait in the ways of the C++ library, below templates, lambdas and inlined members.
#include <condition_variable>
#include <future>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>

namespace shop
{
template <typename Item> class Queue
{
      public:
	[[gnu::noinline]] void take(Item &item)
	{
		std::unique_lock<std::mutex> lock(mutex);
		filled.wait(lock, [&item] { return !item.empty(); });
	}

      private:
	std::mutex mutex;
	std::condition_variable filled;
};
} // namespace shop

int main()
{
	shop::Queue<std::string> queue;
	std::promise<int> promise;
	std::mutex till;
	const std::lock_guard<std::mutex> held(till);
	std::thread([&queue] {
		std::string order;
		queue.take(order);
	}).detach();
	std::thread([&promise] { promise.get_future().wait(); }).detach();
	std::thread([&till] { const std::lock_guard<std::mutex> wanted(till); }).detach();
	std::cout << "ready" << std::endl;
	std::cin.get();
	std::_Exit(0);
}
