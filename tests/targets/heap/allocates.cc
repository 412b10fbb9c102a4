// Makes known allocations, as each line that it reads says, and answers "done".
#include <dlfcn.h>
#include <lateattach/heap.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <new>
#include <string>
#include <thread>
#include <vector>

#include "target.h"

#define SITE extern "C" __attribute__((noinline)) void

constexpr int THREADS = 8, CROWD = 400, ROUNDS = 1000;
constexpr size_t PAGE = 4096;

static void *kept(void *block)
{
	CHECK(block);
	__asm__ volatile("" : : "r"(block) : "memory");
	return block;
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc,clang-analyzer-cplusplus.NewDeleteLeaks)
SITE pairs()
{
	free(kept(malloc(100)));
	kept(&errno);
}

SITE leaks(size_t size)
{
	memset(kept(calloc(1, size)), 1, size);
	kept(&errno);
}

SITE grows()
{
	void *block = kept(realloc(kept(malloc(10)), 5000));
	volatile size_t too_much = SIZE_MAX / 4;
	CHECK(!realloc(block, too_much));
}

SITE aligned()
{
	void *block = nullptr;
	CHECK(!posix_memalign(&block, 64, 64));
	free(kept(block));
	free(kept(aligned_alloc(64, 128)));
	free(kept(memalign(64, 256)));
	free(kept(reallocarray(nullptr, 2, 256)));
	kept(&errno);
}

SITE objects()
{
	delete static_cast<int64_t *>(kept(new int64_t));
	delete[] static_cast<char *>(kept(new (std::nothrow) char[24]));
	operator delete(kept(operator new(64, std::align_val_t(64))), std::align_val_t(64));
	kept(&errno);
}

SITE maps()
{
	auto *pages = static_cast<char *>(mmap(nullptr, 3 * PAGE, PROT_READ | PROT_WRITE,
					       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	CHECK(!munmap(pages + PAGE, PAGE));
}

SITE remaps(void *pages)
{
	// The page after it is taken, so it cannot grow where it is.
	CHECK(mremap(pages, PAGE, 2 * PAGE, 0) == MAP_FAILED);
	CHECK(mremap(static_cast<char *>(pages) + PAGE, PAGE, 5 * PAGE, MREMAP_MAYMOVE) !=
	      MAP_FAILED);
}

SITE maps_to_move()
{
	remaps(mmap(nullptr, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	kept(&errno);
}

extern "C" {
#define OPTIONAL __attribute__((weak))
OPTIONAL void *mallocx(size_t, int), *rallocx(void *, size_t, int);
OPTIONAL size_t xallocx(void *, size_t, size_t, int);
OPTIONAL void dallocx(void *, int), sdallocx(void *, size_t, int);
OPTIONAL void *tc_malloc(size_t), *tc_calloc(size_t, size_t), *tc_realloc(void *, size_t),
	*tc_new(size_t), *tc_newarray(size_t);
OPTIONAL void tc_free(void *), tc_cfree(void *), tc_deletearray_sized(void *, size_t);
}

// Five blocks of 1,000 bytes in all, of which one of 300 stays.
SITE own_calls()
{
	if (mallocx) {
		dallocx(kept(rallocx(kept(mallocx(100, 0)), 200, 0)), 0);
		sdallocx(kept(mallocx(110, 0)), 110, 0);
		void *block = kept(mallocx(290, 0));
		CHECK(xallocx(block, 300, 0, 0) >= 300 && xallocx(block, 9000, 0, 0) < 9000);
	} else if (tc_malloc) {
		tc_free(kept(tc_realloc(kept(tc_malloc(50)), 100)));
		tc_cfree(kept(tc_calloc(2, 100)));
		tc_deletearray_sized(kept(tc_newarray(350)), 350);
		kept(tc_new(300));
	}
	kept(&errno);
}

SITE leaks_for_orders()
{
	leaks(3000);
	kept(&errno);
}

SITE leaks_for_users()
{
	leaks(200);
	leaks(1000);
	kept(&errno);
}

SITE peaks()
{
	static void *blocks[100];
	for (void *&block : blocks)
		block = kept(malloc(1000));
	for (void *block : blocks)
		free(block);
}

SITE fails()
{
	volatile size_t too_much = SIZE_MAX / 4;
	try {
		kept(operator new(too_much));
	} catch (const std::bad_alloc &) {
		return;
	}
	CHECK(false);
}

// Each number is a stack of its own.
SITE branch(unsigned number, int depth)
{
	if (!depth) {
		kept(malloc(16));
	} else if (number & 1) {
		branch(number / 2, depth - 1);
		__asm__ volatile("nop");
	} else {
		branch(number / 2, depth - 1);
		__asm__ volatile("nop; nop");
	}
}
// NOLINTEND(clang-analyzer-unix.Malloc,clang-analyzer-cplusplus.NewDeleteLeaks)

static void known_work()
{
	for (int i = 0; i < ROUNDS; i++) {
		pairs();
		leaks(48);
		aligned();
		objects();
	}
	grows();
	maps();
}

static void in_threads(void (*work)(), size_t count = THREADS)
{
	std::vector<std::thread> threads(count);
	for (std::thread &thread : threads)
		thread = std::thread(work);
	for (std::thread &thread : threads)
		thread.join();
}

static void many_pairs()
{
	for (int i = 0; i < 100 * ROUNDS; i++)
		pairs();
}

static void in_child()
{
	pid_t child = fork();
	if (!child) {
		leaks(7777);
		_exit(0);
	}
	CHECK(waitpid(child, nullptr, 0) == child);
}

static void through_plugin(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	CHECK(plugin);
	reinterpret_cast<void (*)()>(dlsym(plugin, "enter"))();
	dlclose(plugin);
}

static void obey(const std::string &word, std::vector<void *> &old_blocks)
{
	if (word == "known") {
		fails();
		in_threads(known_work);
		peaks();
		maps_to_move();
		own_calls();
	} else if (word == "callers") {
		leaks_for_users();
		leaks_for_orders();
	} else if (word == "crowd") {
		in_threads(pairs, CROWD);
	} else if (word == "old") {
		for (void *block : old_blocks)
			free(kept(realloc(block, 64)));
		old_blocks.clear();
	} else if (word == "many") {
		in_threads(many_pairs);
	} else if (word == "stacks") {
		for (unsigned number = 0; number < 1 << 15; number++)
			branch(number, 15);
	} else if (word == "hidden") {
		memset(kept(sbrk(32 << 20)), 1, 32 << 20);
	} else if (word == "snapshot") {
		printf("%d ", latt_heap_snapshot());
	} else if (word == "fork") {
		in_child();
	} else if (word == "_exit") {
		_exit(0);
	} else if (word[0] == '/') {
		through_plugin(word.c_str());
	} else {
		leaks(std::stoul(word));
	}
}

int main(int argc, char **argv)
{
	target_begin();
	std::vector<void *> old_blocks(1000);
	for (void *&block : old_blocks)
		block = malloc(1000);
	for (int i = 1; i < argc; i++)
		obey(argv[i], old_blocks);
	if (argc > 1)
		return 0;
	puts("ready");
	for (char word[4096]; scanf("%4095s", word) == 1; puts("done"))
		obey(word, old_blocks);
}
