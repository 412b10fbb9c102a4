#include "agent/patch/code_patch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "libattach/core/sys.h"
#include "proto/macros.h"

#define BRIDGE_SEARCH_STEP (1L << 20)
#define BRIDGE_SEARCH_STEPS 2000

// The kernel writes through /proc whatever the page's rights, so this works where writable code is
// forbidden. mprotect serves a process that has no /proc, or is not dumpable.
int code_write(unsigned char *code, const void *bytes, size_t size)
{
	long fd = SYS(openat, AT_FDCWD, "/proc/thread-self/mem", O_WRONLY | O_CLOEXEC);
	if (fd >= 0) {
		long written = SYS(pwrite64, fd, bytes, size, code);
		SYS(close, fd);
		if (written == (long)size)
			return 0;
	}
	uintptr_t page = ALIGN_DOWN((uintptr_t)code, CPU_PAGE_SIZE);
	size_t length = (uintptr_t)code + size - page;
	long result = SYS(mprotect, page, length, PROT_READ | PROT_WRITE | PROT_EXEC);
	if (result < 0)
		return (int)-result;
	memcpy(code, bytes, size);
	SYS(mprotect, page, length, PROT_READ | PROT_EXEC);
	return 0;
}

// For a hook that is too far from the site: a page near the site that holds a longer jump.
static int build_bridge(unsigned char *site, void (*hook)(void), unsigned char *jump)
{
	uintptr_t page = ALIGN_DOWN((uintptr_t)site, CPU_PAGE_SIZE);
	for (long i = 2; i < 2L * BRIDGE_SEARCH_STEPS; i++) {
		long step = i % 2 ? i / 2 : -i / 2;
		unsigned char *bridge =
			sys_map((void *)(page + step * BRIDGE_SEARCH_STEP), CPU_PAGE_SIZE,
				PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
		if (!bridge)
			break;
		unsigned char far_jump[ARCH_FAR_JUMP_SIZE];
		arch_encode_far_jump(hook, far_jump);
		bool near = arch_encode_jump(site, bridge, jump);
		int error = near ? code_write(bridge, far_jump, sizeof(far_jump)) : ERANGE;
		if (error)
			SYS(munmap, bridge, CPU_PAGE_SIZE);
		if (near)
			return error;
	}
	return ENOMEM;
}

static int prepare(struct code_patch *patch, unsigned char *site, void (*hook)(void))
{
	if (!site)
		return EBUSY;
	int error = arch_encode_jump(site, hook, patch->jump)
			    ? 0
			    : build_bridge(site, hook, patch->jump);
	if (error)
		return error;
	memcpy(patch->original, site, ARCH_JUMP_SIZE);
	patch->site = site;
	return 0;
}

static bool switch_is(const struct code_patch *patch, const unsigned char *bytes)
{
	return memcmp(patch->site, bytes, ARCH_SWITCH_SIZE) == 0;
}

static int write_tail(const struct code_patch *patch, const unsigned char *bytes)
{
	return code_write(patch->site + ARCH_SWITCH_SIZE, bytes + ARCH_SWITCH_SIZE,
			  ARCH_JUMP_SIZE - ARCH_SWITCH_SIZE);
}

int code_patch_apply(struct code_patch *patch, void *function, void (*hook)(void))
{
	int error = patch->site ? 0 : prepare(patch, arch_find_return(function), hook);
	// The jump is there already in a forked child, and after a debugger has put it back.
	if (error || memcmp(patch->site, patch->jump, ARCH_JUMP_SIZE) == 0)
		return error;
	if (!switch_is(patch, patch->original))
		return EBUSY;
	error = write_tail(patch, patch->jump);
	return error ? error : code_write(patch->site, patch->jump, ARCH_SWITCH_SIZE);
}

bool code_may_be_traced(void)
{
	static const char untraced[] = "\nTracerPid:\t0\n";
	char status[512] = { 0 };
	long fd = SYS(openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return true;
	SYS(read, fd, status, sizeof(status) - 1);
	SYS(close, fd);
	for (const char *at = status; *at; at++)
		if (strncmp(at, untraced, sizeof(untraced) - 1) == 0)
			return false;
	return true;
}

// A debugger saves the switch when it sets its breakpoint there, and writes it back when it leaves.
// So its breakpoint is left alone, and while one may have saved our jump, the tail stays valid.
void code_patch_revert(struct code_patch *patch)
{
	if (!patch->site || !switch_is(patch, patch->jump))
		return;
	if (code_write(patch->site, patch->original, ARCH_SWITCH_SIZE) == 0 &&
	    !code_may_be_traced() && switch_is(patch, patch->original))
		write_tail(patch, patch->original);
}

// One store, if the page may be made writable. The kernel's copy is as good in practice, but is not
// promised to be.
static int exchange(const struct code_patch *patch, const unsigned char *from,
		    const unsigned char *to)
{
	if (memcmp(patch->site, from, ARCH_JUMP_SIZE) != 0)
		return memcmp(patch->site, to, ARCH_JUMP_SIZE) == 0 ? 0 : EBUSY;
	uintptr_t page = ALIGN_DOWN((uintptr_t)patch->site, CPU_PAGE_SIZE);
	if (SYS(mprotect, page, CPU_PAGE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
		return code_write(patch->site, to, ARCH_JUMP_SIZE);
	uint64_t word;
	memcpy(&word, patch->site, sizeof(word));
	memcpy(&word, to, ARCH_JUMP_SIZE);
	__atomic_store_n((uint64_t *)patch->site, word, __ATOMIC_SEQ_CST);
	SYS(mprotect, page, CPU_PAGE_SIZE, PROT_READ | PROT_EXEC);
	return 0;
}

int code_patch_replace(struct code_patch *patch, unsigned char *site, void (*hook)(void))
{
	int error = patch->site ? 0 : prepare(patch, site, hook);
	return error ? error : exchange(patch, patch->original, patch->jump);
}

void code_patch_put_back(const struct code_patch *patch)
{
	if (patch->site)
		exchange(patch, patch->jump, patch->original);
}
