#include "agent/wrap/operations.h"

#include <string.h>
#include <sys/socket.h>

#include "agent/agent.h"
#include "agent/loader/lock.h"
#include "agent/wrap/wraps.h"
#include "proto/macros.h"

#define ALL_GROUPS (LATT_OPERATIONS_ALLOCATOR | LATT_OPERATIONS_PTHREAD | LATT_OPERATIONS_FILE)
#define PATTERN_SIZE 2048

enum outcome {
	CANNOT_FAIL,
	GIVES_BLOCK,	  // NULL is a failure.
	STORES_BLOCK,	  // Through its first argument. Nonzero is a failure.
	GIVES_MAPPING,	  // -1 is a failure.
	GIVES_DESCRIPTOR, // Likewise.
	GIVES_SIZE,	  // Likewise.
	GIVES_MESSAGES,	  // Likewise. Their sizes are in its second argument.
	GIVES_ERROR,	  // Nonzero is a failure.
	GIVES_SERIAL,	  // Likewise, but -1 is for one lucky thread.
};

// The last members say which argument holds each, counting from 1.
static const struct family {
	const char *functions;
	enum latt_operation_kind kind;
	enum outcome outcome;
	unsigned char object, size, times, fd, path;
} families[] = {
#define FAMILY(kind, functions, ...)                          \
	{                                                     \
		functions, LATT_OPERATION_##kind, __VA_ARGS__ \
	}
	// clang-format off
	FAMILY(ALLOCATE, "malloc,valloc,pvalloc,_Znwm,_Znam,_ZnwmRKSt9nothrow_t,_ZnamRKSt9nothrow_t,"
	       "_ZnwmSt11align_val_t,_ZnamSt11align_val_t,_ZnwmSt11align_val_tRKSt9nothrow_t,"
	       "_ZnamSt11align_val_tRKSt9nothrow_t", GIVES_BLOCK, .size = 1),
	FAMILY(ALLOCATE, "calloc", GIVES_BLOCK, .size = 2, .times = 1),
	FAMILY(ALLOCATE, "aligned_alloc,memalign", GIVES_BLOCK, .size = 2),
	FAMILY(ALLOCATE, "posix_memalign", STORES_BLOCK, .size = 3),
	FAMILY(REALLOCATE, "realloc", GIVES_BLOCK, .object = 1, .size = 2),
	FAMILY(REALLOCATE, "reallocarray", GIVES_BLOCK, .object = 1, .size = 3, .times = 2),
	FAMILY(FREE, "free,_ZdlPv,_ZdaPv,_ZdlPvm,_ZdaPvm,_ZdlPvRKSt9nothrow_t,_ZdaPvRKSt9nothrow_t,"
	       "_ZdlPvSt11align_val_t,_ZdaPvSt11align_val_t,_ZdlPvmSt11align_val_t,"
	       "_ZdaPvmSt11align_val_t", CANNOT_FAIL, .object = 1),
	FAMILY(MAP, "mmap,mmap64", GIVES_MAPPING, .size = 2, .fd = 5),
	FAMILY(UNMAP, "munmap", GIVES_ERROR, .object = 1, .size = 2),

	FAMILY(LOCK, "pthread_mutex_lock,pthread_mutex_timedlock,pthread_mutex_clocklock,"
	       "pthread_rwlock_rdlock,pthread_rwlock_wrlock,pthread_rwlock_timedrdlock,"
	       "pthread_rwlock_timedwrlock,pthread_rwlock_clockrdlock,pthread_rwlock_clockwrlock,"
	       "pthread_spin_lock", GIVES_ERROR, .object = 1),
	FAMILY(TRY_LOCK, "pthread_mutex_trylock,pthread_rwlock_tryrdlock,pthread_rwlock_trywrlock,"
	       "pthread_spin_trylock", GIVES_ERROR, .object = 1),
	FAMILY(UNLOCK, "pthread_mutex_unlock,pthread_rwlock_unlock,pthread_spin_unlock",
	       GIVES_ERROR, .object = 1),
	FAMILY(WAIT, "pthread_cond_wait,pthread_cond_timedwait,pthread_cond_clockwait,sem_wait,"
	       "sem_timedwait,sem_clockwait", GIVES_ERROR, .object = 1),
	FAMILY(WAIT, "pthread_barrier_wait", GIVES_SERIAL, .object = 1),
	FAMILY(SIGNAL, "pthread_cond_signal,pthread_cond_broadcast,sem_post", GIVES_ERROR,
	       .object = 1),
	FAMILY(JOIN, "pthread_join,pthread_timedjoin_np,pthread_clockjoin_np", GIVES_ERROR,
	       .object = 1),

	FAMILY(OPEN, "open,open64,creat,creat64,__open_2,__open64_2", GIVES_DESCRIPTOR, .path = 1),
	FAMILY(OPEN, "openat,openat64,__openat_2,__openat64_2", GIVES_DESCRIPTOR, .path = 2),
	FAMILY(CLOSE, "close", GIVES_ERROR, .fd = 1),
	FAMILY(READ, "read,pread,pread64,readv,preadv,preadv64,preadv2,preadv64v2,__read_chk,"
	       "__pread_chk,__pread64_chk,recv,recvfrom,recvmsg,__recv_chk,__recvfrom_chk",
	       GIVES_SIZE, .fd = 1),
	FAMILY(READ, "recvmmsg", GIVES_MESSAGES, .fd = 1),
	FAMILY(WRITE, "sendmmsg", GIVES_MESSAGES, .fd = 1),
	FAMILY(WRITE, "write,pwrite,pwrite64,writev,pwritev,pwritev64,pwritev2,pwritev64v2,send,"
	       "sendto,sendmsg,sendfile,sendfile64", GIVES_SIZE, .fd = 1),
	FAMILY(WRITE, "copy_file_range,splice", GIVES_SIZE, .fd = 3),
	FAMILY(SYNC, "fsync,fdatasync", GIVES_ERROR, .fd = 1),
	// clang-format on
};

static unsigned group_of(const struct family *family)
{
	if (family->kind >= LATT_OPERATION_OPEN)
		return LATT_OPERATIONS_FILE;
	return family->kind >= LATT_OPERATION_LOCK ? LATT_OPERATIONS_PTHREAD
						   : LATT_OPERATIONS_ALLOCATOR;
}

static const struct family *family_of(const struct latt_call *call)
{
	const struct family *family = *call->function_data;
	if (family)
		return family;
	for (family = families; !pattern_match_symbol(family->functions, call->function, NULL);)
		family++;
	*call->function_data = (void *)family;
	return family;
}

static struct latt_operation decode(const struct family *family, struct latt_call *call)
{
	struct latt_operation operation = { call, family->kind, .fd = -1 };
	const void **object = family->kind == LATT_OPERATION_REALLOCATE ? &operation.old_object
									: &operation.object;
	if (family->object)
		*object = (const void *)call->arguments[family->object - 1];
	if (family->size)
		operation.size = call->arguments[family->size - 1];
	if (family->times &&
	    __builtin_mul_overflow(operation.size, call->arguments[family->times - 1],
				   &operation.size))
		operation.size = UINT64_MAX;
	if (family->fd)
		operation.fd = (int)call->arguments[family->fd - 1];
	if (family->path)
		operation.path = (const char *)call->arguments[family->path - 1];
	return operation;
}

// Returns whether the call succeeded.
static bool decode_outcome(enum outcome outcome, struct latt_operation *operation)
{
	uint64_t result = operation->call->result;
	switch (outcome) {
	case GIVES_BLOCK:
		operation->object = (const void *)result;
		// realloc() to no size frees the block.
		return result || (operation->old_object && !operation->size);
	case STORES_BLOCK:
		operation->object = (int)result ? NULL : *(void **)operation->call->arguments[0];
		return !(int)result;
	case GIVES_MAPPING:
		operation->object = result == UINT64_MAX ? NULL : (const void *)result;
		return result != UINT64_MAX;
	case GIVES_DESCRIPTOR:
		operation->fd = (int)result;
		return (int)result >= 0;
	case GIVES_SIZE:
		operation->size = (int64_t)result < 0 ? 0 : result;
		return (int64_t)result >= 0;
	case GIVES_MESSAGES:
		for (int i = 0; i < (int)result; i++)
			operation->size +=
				((struct mmsghdr *)operation->call->arguments[1])[i].msg_len;
		return (int)result >= 0;
	case GIVES_ERROR:
		return !(int)result;
	case GIVES_SERIAL:
		return (int)result <= 0;
	default:
		return true;
	}
}

static void enter(struct latt_tool *handle, struct latt_call *call, void *context)
{
	const struct operation_hooks *hooks = context;
	struct latt_operation operation = decode(family_of(call), call);
	hooks->before(handle, &operation, hooks->context);
}

static void leave(struct latt_tool *handle, struct latt_call *call, void *context)
{
	const struct operation_hooks *hooks = context;
	const struct family *family = family_of(call);
	struct latt_operation operation = decode(family, call);
	operation.failed = !call->returned || !decode_outcome(family->outcome, &operation);
	hooks->after(handle, &operation, hooks->context);
}

static int hook_group(struct tool *tool, unsigned group, struct operation_hooks *hooks)
{
	char pattern[PATTERN_SIZE], *end = pattern;
	FOR_EACH (family, families, ARRAY_SIZE(families)) {
		if (group_of(family) != group)
			continue;
		size_t length = strlen(family->functions);
		end = (char *)memcpy(end, family->functions, length) + length;
		*end++ = ',';
	}
	*(end > pattern ? end - 1 : end) = '\0';
	struct wrap wanted = { pattern, .action.enter = hooks->before ? enter : NULL,
			       .action.leave = hooks->after ? leave : NULL, .context = hooks };
	return wraps_add(tool, &wanted, LATT_WRAP_OPTIONAL);
}

int operations_subscribe(struct latt_tool *handle, unsigned groups, latt_operation_hook *before,
			 latt_operation_hook *after, void *context)
{
	struct tool *tool;
	int result = groups && !(groups & ~(unsigned)ALL_GROUPS) && (before || after)
			     ? loader_lock_for(handle, &tool)
			     : -EINVAL;
	if (result)
		return result;
	if (groups & tool->operation_groups)
		result = -EEXIST;
	for (unsigned i = 0; i < OPERATION_GROUPS && !result; i++) {
		if (!(groups >> i & 1))
			continue;
		tool->operation_hooks[i] = (struct operation_hooks){ before, after, context };
		tool->operation_groups |= 1U << i;
		result = hook_group(tool, 1U << i, &tool->operation_hooks[i]);
	}
	loader_unlock();
	return result;
}
