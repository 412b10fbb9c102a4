// Compiled for its symbols alone: the corners of the ABI that libraries seldom export.
#include <typeinfo>

void *operator new(decltype(sizeof 0), void *, int);
using vector = float __attribute__((vector_size(16)));
enum class Colour : char {
	red
};
struct Point {
	int x, y;
	int get(int) const &;
	static int count;
};
struct [[gnu::abi_tag("v2")]] Tagged
{
	virtual ~Tagged() = default;
	virtual Tagged *self();
};
struct Shared : virtual Tagged {
	Shared *self() override;
	int hook = [](auto) { return 1; }(0);
};
struct Heir : Shared {
	template <class T> operator T *() const
	{
		return nullptr;
	}
	template <class T> bool operator<(T) &&
	{
		return false;
	}
};
Shared *Shared::self()
{
	return new Heir;
}
int operator""_km(unsigned long long)
{
	return 0;
}

Point origin();
auto [across, down] = origin();
thread_local Point here = origin();
extern const Point &kept;
const Point &kept = origin();

template <class...> struct Types {
};
template <auto...> struct Values {
};
template <template <class...> class> struct Templates {
};
template <class... T> void types(T...)
{
}
template <class T> void (*returns_function(T))(T)
{
	return nullptr;
}
template <class T, int N> T (&returns_array(const T (&)[N]))[N + 1]
{
	static T array[N + 1];
	return array;
}
template <class... T> void forwards(T &&...)
{
}

#define SHAPE(name, ...)                                                                    \
	template <class T, class... U> auto name(T t, U... u)->Types<decltype(__VA_ARGS__)> \
	{                                                                                   \
		return {};                                                                  \
	}
SHAPE(arithmetic, -t + ~t * 2 % (t << 1U), t > 1L ? t++ : --t, !t && (t |= 3))
SHAPE(casts, static_cast<T>(1.5), (long)t, T(), T{ t }, reinterpret_cast<char *>(&t))
SHAPE(sizes, sizeof(T) + sizeof t + sizeof...(U) + sizeof...(u) + alignof(T))
SHAPE(folds, (t + ... + u), (... * u), (u - ...), (u / ... / 2))
SHAPE(calls, types(t, u...), forwards<T>(T(t)), origin())
SHAPE(allocates, delete new T(t), delete[] ::new (&t, 1) T, new T{ t })
SHAPE(throws, t ? throw t : throw)
#ifdef __clang__ // GCC cannot mangle these.
SHAPE(asks, typeid(T), typeid(t), noexcept(t))
template auto asks(int) -> Types<bool>;
#endif
SHAPE(members, t.x + (&t)->y + t.*&T::x + T::count + t.get(0), (&t)[0], t.~T())
SHAPE(designates, T{ .x = 1 })

int use(int = [] { return 0; }())
{
	static Point local = origin();
	Types<int(char), int (*)(...), int(&)[2][3], int Point::*, int (Point::*)(int) const &,
	      void (*[2])() noexcept, const volatile char *__restrict, vector, _Complex double,
	      char8_t, unsigned __int128, decltype(nullptr), int(*(*)())[], Types<>>
		declarators;
	Values<1, -2L, 3ULL, true, 'c', Colour::red, nullptr, &Point::count, &Point::get, &origin,
	       Point{ 1, 2 }>
		values;
	struct {
	} unnamed;
	types(declarators, values, Templates<Types>(), unnamed, Tagged());
	forwards(local, 1, "text", origin);
	returns_function(1), returns_array("text");
	arithmetic(1), casts(1), sizes(1, 2, 3), folds(1, 2, 3), calls(1, 2), allocates(1),
		throws(1);
	members(local), designates(local);
	[](auto &&, auto...) {}(1, 2);
	[]<class T, int N>(T(&)[N]) {}("text");
	return (Heir() < static_cast<int *>(Heir())) + here.x + use();
}
