// Makes calls into callee.c and plugins as it is told, and answers each line with a number.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "callee.h"
#include "target.h"

#define WORKERS 4

long old_edition(long so_far), edition(long so_far);
__asm__(".symver old_edition, edition@OLD");

static void *plugin;

static long call_way(const char *unused)
{
	return way(0);
}

static long call_editions(const char *unused)
{
	return old_edition(0) * 1000 + edition(0);
}

static long load(const char *path)
{
	return (plugin = dlopen(path, RTLD_LAZY)) != NULL;
}

static long load_apart(const char *path)
{
	return (plugin = dlmopen(LM_ID_NEWLM, path, RTLD_LAZY)) != NULL;
}

static long unload(const char *unused)
{
	return dlclose(plugin);
}

static long call_plugin(const char *name)
{
	return ((long (*)(void))dlsym(plugin, name))();
}

static long call_found(const char *unused)
{
	static long (*kept)(long);
	if (!kept) {
		kept = (long (*)(long))dlsym(RTLD_DEFAULT, "way");
		Dl_info info;
		CHECK(dladdr((void *)kept, &info) && strcmp(info.dli_sname, "way") == 0);
	}
	CHECK(!dlsym(RTLD_DEFAULT, "way_out") && strstr(dlerror(), "way_out"));
	return kept(0);
}

__attribute__((target("avx"))) static void check_avx(void)
{
	avx_vector sum = add_avx((avx_vector){ 1, 2, 3, 4 }, (avx_vector){ 10, 20, 30, 40 });
	CHECK(sum[0] == 11 && sum[3] == 44);
}

__attribute__((target("avx512f"))) static void check_avx512(void)
{
	avx512_vector sum = add_avx512((avx512_vector){ 1, 0, 0, 0, 0, 0, 0, 8 },
				       (avx512_vector){ 10, 0, 0, 0, 0, 0, 0, 80 });
	CHECK(sum[0] == 11 && sum[7] == 88);
}

// Returns how many calls it has made.
static long check_shapes(const char *unused)
{
	CHECK(add_longs(12, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L, 10L, 11L, 12L) == 78);
	CHECK(add_doubles(10, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10.) == 55);
	struct big big = reverse((struct big){ { 1, [99] = 2 } });
	CHECK(big.words[0] == 2 && big.words[99] == 1);
	struct pair pair = swap_pair((struct pair){ 3, 4 });
	CHECK(pair.first == 4 && pair.second == 3);
	CHECK(halve(5) == 2.5L);
	errno = EPIPE;
	CHECK(swap_errno(ENOSPC) == EPIPE && errno == ENOSPC);
	bool has_avx = __builtin_cpu_supports("avx"),
	     has_avx512 = __builtin_cpu_supports("avx512f");
	if (has_avx)
		check_avx();
	if (has_avx512)
		check_avx512();
	return 6 + has_avx + has_avx512;
}

static jmp_buf escape;
static int depth;

static void descend(void)
{
	if (--depth)
		call_back(descend);
}

static void jump_out(void)
{
	if (--depth)
		call_back(jump_out);
	longjmp(escape, 1);
}

static long recurse(const char *count)
{
	depth = atoi(count);
	call_back(descend);
	return depth;
}

static long jump(const char *count)
{
	depth = atoi(count);
	if (!setjmp(escape))
		call_back(jump_out);
	return depth;
}

static void leave_thread(void)
{
	pthread_exit(&depth);
}

static void *exit_inside(void *unused)
{
	call_back(leave_thread);
	return NULL;
}

static long exit_thread(const char *unused)
{
	pthread_t thread;
	void *result;
	CHECK(!pthread_create(&thread, NULL, exit_inside, NULL) && !pthread_join(thread, &result));
	return result == &depth;
}

static pid_t child;

static void fork_inside(void)
{
	child = fork();
}

static long way_in_child(const char *unused)
{
	call_back(fork_inside);
	if (!child)
		_exit((int)way(0));
	int status;
	CHECK(waitpid(child, &status, 0) == child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -status;
}

static long operate(const char *path)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	void *volatile block = calloc(3, 1001), *aligned;
	block = realloc(block, 5005);
	CHECK(posix_memalign(&aligned, 64, 7007) == 0);
	free(block);
	free(aligned);
	CHECK(!pthread_mutex_lock(&mutex) && pthread_mutex_trylock(&mutex));
	pthread_mutex_unlock(&mutex);
	CHECK(open("/no/such/file", O_RDONLY) < 0);
	int fd = open(path, O_RDWR | O_CREAT, 0600);
	char buffer[100];
	CHECK(write(fd, "hello", 5) == 5 && pread(fd, buffer, sizeof(buffer), 1) == 4);
	close(fd);
	return fd;
}

// The digits that each call must pass, and may, as bits; and a count of such orders.
static _Atomic union expectation {
	struct {
		unsigned short must, may;
		unsigned int number;
	};
	unsigned long whole;
} expected;
static _Atomic unsigned int obeyed[WORKERS];
static _Atomic long wrong_way;

// No digit twice, and all in rising order.
static bool is_right(long digits, union expectation expectation)
{
	unsigned int seen = 0;
	for (long last = 10; digits; digits /= 10) {
		if (digits % 10 >= last)
			return false;
		last = digits % 10;
		seen |= 1U << last;
	}
	seen ^= 1U << 9;
	return (seen & expectation.must) == expectation.must && !(seen & ~expectation.may);
}

static void *call_busily(void *number)
{
	setpriority(PRIO_PROCESS, (id_t)syscall(SYS_gettid), 19);
	for (unsigned int calls = 1;; calls++) {
		union expectation before = expected;
		long digits = way(0);
		union expectation after = expected;
		if (!is_right(digits, before.whole == after.whole
					      ? before
					      : (union expectation){ .may = 0x1ff }))
			wrong_way = digits ? digits : -1;
		if (calls % 512 == 0 && obeyed[(long)number] != before.number) {
			obeyed[(long)number] = before.number;
			sched_yield();
		}
	}
	return NULL;
}

static unsigned short bits_of(const char *digits)
{
	unsigned short bits = 0;
	for (; *digits >= '0' && *digits <= '9'; digits++)
		bits |= 1U << (*digits - '0');
	return bits;
}

// "12/123": from now each call passes 1 and 2, and perhaps 3. Returns a way that was wrong, or 0,
// once every worker has made calls under this order.
static long expect(const char *digits)
{
	unsigned int number = ((union expectation)expected).number + 1;
	expected = (union expectation){ { bits_of(digits), bits_of(strchr(digits, '/') + 1),
					  number } };
	for (long i = 0; i < WORKERS; i++) {
		pthread_t thread;
		CHECK(number > 1 || !pthread_create(&thread, NULL, call_busily, (void *)i));
		while (obeyed[i] != number)
			usleep(50);
	}
	return wrong_way;
}

static _Atomic long churned;
static _Atomic bool resting;
static _Atomic int churners;

static void *churn_one(void *path)
{
	while (!resting) {
		void *handle = dlopen(path, churned % 2 ? RTLD_LAZY : RTLD_NOW);
		CHECK(handle);
		CHECK(((long (*)(void))dlsym(handle, "plugin_way"))() % 10 == 9);
		CHECK(((long (*)(long))dlsym(RTLD_DEFAULT, "way"))(0) % 10 == 9);
		CHECK(!dlclose(handle));
		churned++;
	}
	churners--;
	return NULL;
}

static long churn(const char *path)
{
	pthread_t thread;
	churners++;
	return pthread_create(&thread, NULL, churn_one, strdup(path));
}

static long await_churn(const char *count)
{
	for (long until = churned + atol(count); churned < until;)
		usleep(100);
	return 0;
}

static long rest(const char *unused)
{
	for (resting = true; churners;)
		usleep(100);
	return 0;
}

static const struct {
	const char *name;
	long (*run)(const char *argument);
} commands[] = {
	{ "way", call_way },	 { "editions", call_editions },
	{ "load", load },	 { "apart", load_apart },
	{ "unload", unload },	 { "call", call_plugin },
	{ "found", call_found }, { "shapes", check_shapes },
	{ "recurse", recurse },	 { "jump", jump },
	{ "exit", exit_thread }, { "fork", way_in_child },
	{ "operate", operate },	 { "expect", expect },
	{ "churn", churn },	 { "await", await_churn },
	{ "rest", rest },
};

int main(void)
{
	target_begin();
	puts("ready");
	for (char line[4200]; fgets(line, sizeof(line), stdin);) {
		const char *name = strtok(line, " \n"), *argument = strtok(NULL, "\n");
		size_t i = 0;
		while (strcmp(commands[i].name, name) != 0)
			CHECK(++i < sizeof(commands) / sizeof(commands[0]));
		printf("%ld\n", commands[i].run(argument));
	}
	return 0;
}
