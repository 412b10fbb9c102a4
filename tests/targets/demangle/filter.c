// Demangles each line of its input, with the flags in its argument. Then it prints the most stack
// that a call has used.
#include <lateattach/demangle.h>
#include <string.h>
#include <ucontext.h>

#include "target.h"

enum {
	PAINT = 0xa5
};

static char stack[1 << 17], name[1 << 20];
static char *symbol;
static const char *result;
static unsigned flags;

static void demangle(void)
{
	result = latt_demangle(symbol, name, sizeof(name), flags);
}

int main(int argc, char **argv)
{
	flags = argc > 1 ? atoi(argv[1]) : 0;
	latt_demangle("", NULL, 0, 0); // The loader binds it now, on another stack.
	memset(stack, PAINT, sizeof(stack));
	ucontext_t caller, callee;
	CHECK(getcontext(&callee) == 0);
	size_t size = 0;
	while (getline(&symbol, &size, stdin) > 0) {
		symbol[strcspn(symbol, "\n")] = '\0';
		callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
		callee.uc_link = &caller;
		makecontext(&callee, demangle, 0);
		CHECK(swapcontext(&caller, &callee) == 0);
		puts(result);
	}
	size_t unused = 0;
	while (unused < sizeof(stack) && stack[unused] == (char)PAINT)
		unused++;
	printf("%zu\n", sizeof(stack) - unused);
	return 0;
}
