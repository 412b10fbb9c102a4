#include "agent/patch/closure.h"

static struct closure {
	closure_handler *handler;
	void *context; // For a free one, the next that is free.
} closures[ARCH_CLOSURE_COUNT];

static size_t used;
static struct closure *first_free;

void *closure_create(closure_handler *handler, void *context)
{
	arch_calls_init();
	struct closure *closure = first_free;
	if (closure)
		first_free = closure->context;
	else if (used < ARCH_CLOSURE_COUNT)
		closure = &closures[used++];
	else
		return NULL;
	*closure = (struct closure){ handler, context };
	return arch_closures + (closure - closures) * ARCH_CLOSURE_SIZE;
}

void closure_destroy(void *code)
{
	if (!code)
		return;
	struct closure *closure = &closures[((char *)code - arch_closures) / ARCH_CLOSURE_SIZE];
	closure->context = first_free;
	first_free = closure;
}

void *on_closure(struct call_frame *frame, uint32_t index)
{
	return closures[index].handler(closures[index].context, frame);
}
