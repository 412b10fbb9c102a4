// usage: shapes pause|spin SHAPE...
//
// A thread for each shape of stack. At the innermost end it pauses or spins.
#include <semaphore.h>
#include <signal.h>
#include <string.h>

#include "named.h"

#define DEEP 1000
#define TOO_DEEP 5000
#define SIGNAL_STACK_SIZE 65536

static int spinning;
static sem_t arrived;

static KEPT void rest(void)
{
	sem_post(&arrived);
	for (;;)
		if (!spinning)
			pause();
		else
			STAY();
}
// The compiler must not know that it never returns.
static void (*volatile go_to_rest)(void) = rest;

static inline __attribute__((always_inline)) void inner(void)
{
	go_to_rest(); // In inner.
	STAY();
}

static inline __attribute__((always_inline)) void middle(void)
{
	inner(); // In middle.
	STAY();
}

static KEPT void inlined(void)
{
	middle(); // In inlined.
	STAY();
}

// NOLINTNEXTLINE(misc-no-recursion)
static KEPT void descend(int levels)
{
	volatile char room[400];
	room[0] = 1;
	levels > 1 ? descend(levels - 1) : go_to_rest();
	room[1] = room[0];
}

static void deep(void)
{
	descend(DEEP);
}

static void too_deep(void)
{
	descend(TOO_DEEP);
}

static KEPT void handler(int signal)
{
	go_to_rest();
	STAY();
}

// The fault is at its very first byte, where one byte back is another function.
static KEPT __attribute__((naked)) void faults(void)
{
	__asm__("ud2");
}

static KEPT void signalled(void)
{
	faults();
	STAY();
}

static KEPT void on_own_stack(void)
{
	static char memory[SIGNAL_STACK_SIZE];
	CHECK(sigaltstack(&(stack_t){ memory, 0, sizeof(memory) }, NULL) == 0);
	faults();
	STAY();
}

static KEPT void calls_null(void)
{
	static void (*volatile nowhere)(void);
	nowhere(); // NOLINT(clang-analyzer-core.CallAndMessage)
	STAY();
}

static KEPT void smashed(void)
{
	memset((void **)__builtin_frame_address(0) + 1, 'A', 64);
	go_to_rest();
	STAY();
}

// Each calls its argument.
void without_rules(void (*)(void)), leaf_without_rules(void (*)(void)),
	without_anything(void (*)(void)), with_bad_rules(void (*)(void)),
	with_circular_rules(void (*)(void)), with_register_rules(void (*)(void));
#define FUNCTION(name, body) \
	__asm__(".text; .type " #name ",@function; " #name ": " body "; .size " #name ",.-" #name)
FUNCTION(without_rules, "push %rbp; mov %rsp,%rbp; call *%rdi; ud2");
FUNCTION(leaf_without_rules, "ud2");
FUNCTION(without_anything, "push %rbp; xor %ebp,%ebp; call *%rdi; ud2");
FUNCTION(with_bad_rules, ".cfi_startproc; push %rbp; mov $64,%ebp; .cfi_def_cfa %rbp,16;"
			 "call *%rdi; ud2; .cfi_endproc");
FUNCTION(with_circular_rules,
	 ".cfi_startproc; push %rbp; .cfi_def_cfa_offset 0; call *%rdi; ud2; .cfi_endproc");
// Its frame is found only through a register that /proc does not show, and no prologue betrays.
FUNCTION(with_register_rules, ".cfi_startproc; push %r15; mov %rsp,%r15; .cfi_def_cfa %r15,16;"
			      "call *%rdi; ud2; .cfi_endproc");

#define THROUGH(name, function)     \
	static KEPT void name(void) \
	{                           \
		function(rest);     \
		STAY();             \
	}
THROUGH(no_rules, without_rules)
THROUGH(nothing, without_anything)
THROUGH(bad_rules, with_bad_rules)
THROUGH(circular, with_circular_rules)
THROUGH(leaf, leaf_without_rules)
THROUGH(by_register, with_register_rules)

// The parent of a vfork sleeps uninterruptibly. The child ends with it.
static KEPT void in_vfork(void)
{
	if (vfork() == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
		prctl(PR_SET_PDEATHSIG, SIGKILL); // NOLINT(clang-analyzer-unix.Vfork)
		go_to_rest();
	}
	STAY();
}

#define SHAPE(name)         \
	{                   \
#name, name \
	}
static struct shape {
	const char *name;
	void (*make)(void);
} shapes[] = { SHAPE(inlined),	    SHAPE(deep),     SHAPE(too_deep),	 SHAPE(signalled),
	       SHAPE(on_own_stack), SHAPE(smashed),  SHAPE(no_rules),	 SHAPE(nothing),
	       SHAPE(bad_rules),    SHAPE(circular), SHAPE(by_register), SHAPE(leaf),
	       SHAPE(calls_null),   SHAPE(in_vfork) };

static KEPT void *begin(void *shape)
{
	((const struct shape *)shape)->make();
	STAY();
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc > 1 && sem_init(&arrived, 0, 0) == 0);
	target_begin();
	spinning = strcmp(argv[1], "spin") == 0;
	const struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK };
	CHECK(sigaction(SIGILL, &action, NULL) == 0 && sigaction(SIGSEGV, &action, NULL) == 0);
	for (int i = 2; i < argc; i++) {
		struct shape *shape = shapes;
		while (strcmp(shape->name, argv[i]) != 0)
			CHECK(++shape < shapes + sizeof(shapes) / sizeof(*shapes));
		start_named(shape->name, begin, shape);
		CHECK(sem_wait(&arrived) == 0);
	}
	return serve();
}
