// C++ names and types.
#include <string>
#include <unistd.h>
#include <vector>

#include "target.h"

namespace shop
{
enum class State : unsigned char {
	open = 1,
	closed = 200
};

struct Root {
	int root = 6;
};
struct Base : virtual Root {
	int id = 1, inherited = 2;
};
struct Cart : Base {
	int id = 3;
	State state = State::closed;
	int &same = inherited;
	static int made;
};
template <typename T> struct Box {
	static inline T content = 8;
};

int Cart::made = 4;
Cart cart;
Cart &current = cart;
constexpr int limit = 64;
thread_local long visits = 12;
std::string title = "a title too long to fit within";
std::vector<int> prices = { 10, 20, 30 };

int total(int number)
{
	static int calls = 20;
	return calls += number;
}

double total(double number)
{
	return number;
}
} // namespace shop

namespace
{
int unnamed = 13;
}

int main()
{
	target_begin();
	unnamed += shop::total(1) + shop::Box<int>::content++ + shop::limit;
	puts("ready");
	char byte;
	return (int)read(STDIN_FILENO, &byte, 1);
}
