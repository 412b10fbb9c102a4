// A variable of every kind. It also holds other.c, and says its threads' ids and a stack address.
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target.h"

#define KEPT __attribute__((used))
#define PAGE 4096

enum colour {
	RED = -1,
	GREEN,
	BLUE = 7
};
enum rights {
	READ = 1,
	WRITE = 2,
	RUN = 4
};
typedef struct point {
	int x, y;
} point_t;

struct order {
	long id;
	const char *customer;
	char code[8];
	enum colour colour;
	point_t corners[2];
	struct order *next;
	union {
		uint32_t word;
		uint8_t bytes[4];
	};
	struct {
		int small : 3;
		unsigned wide : 21;
		bool flag : 1;
		enum colour tint : 4;
		uint64_t huge : 61;
	} bits;
	double price;
};

struct __attribute__((packed)) tight {
	unsigned lead : 7;
	int64_t across : 60;
	short last;
};

int counter = 42;
int64_t lowest = INT64_MIN;
uint64_t highest = UINT64_MAX;
signed char tiny = -5;
char letter = 'q';
bool ready = true;
float third = 1.0F / 3;
double tenth = 0.1, endless = INFINITY;
long double precise = 2.5L;
__int128 vast = (__int128)1 << 100;
enum colour colour = BLUE, odd_colour = 3;
enum rights rights = READ | RUN;
const char *greeting = "hello, \"world\"\n";
const char *hostile = "\033[2J\xff{, }";
const char *const words[] = { "one", "two", NULL };
char *wild = (char *)8, *at_edge;
char unended[3] = { 'a', 'b', 'c' };
short grid[2][3] = { { 1, 2, 3 }, { 4, 5, -6 } };
int many[1000] = { [999] = 9 };
struct tight tight = { 100, -123456789012345, 7 };
struct order second = { 2, "Bo", .bits = { 3 } };
struct order first = { 1,
		       "Ada",
		       "A-1",
		       RED,
		       { { 1, 2 }, { 3, 4 } },
		       &second,
		       { 0x04030201 },
		       { -3, 1234567, true, RED, 1ULL << 60 },
		       9.75 };
struct order *orders[] = { &first, &second }, *no_order;
void *untyped = &first;
struct hidden *opaque;
int (*handler)(void);
KEPT static int twin = 1;
KEPT static int only_here = 11;
__thread int mine = 5;
static __thread point_t spot;

struct hidden *other_hidden(void);

static int tick(void)
{
	KEPT static int ticks = 77;
	return ticks++;
}

static pthread_barrier_t barrier;

static void settle(int number, int error)
{
	mine = spot.y = number;
	printf("%ld %p %p\n", syscall(SYS_gettid), (void *)&number, (void *)&spot);
	errno = error;
}

static void *work(void *number)
{
	settle((int)(intptr_t)number, EAGAIN);
	pthread_barrier_wait(&barrier);
	for (;;)
		pause();
}

int main(void)
{
	target_begin();
	handler = tick;
	opaque = other_hidden();
	char *pages =
		mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(pages != MAP_FAILED && mprotect(pages + PAGE, PAGE, PROT_NONE) == 0);
	at_edge = pages + PAGE - 2;
	at_edge[0] = at_edge[1] = 'z';
	pthread_barrier_init(&barrier, NULL, 2);
	for (intptr_t number = 101; number <= 102; number++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, work, (void *)number) == 0);
		pthread_barrier_wait(&barrier);
	}
	settle(100, ENOENT);
	for (char byte; read(STDIN_FILENO, &byte, 1) == 1;)
		printf("%d\n", ++counter + optind - 1);
}
