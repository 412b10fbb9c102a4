#include "libattach/probes/multi_link.h"

#include <sys/syscall.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/probes/libbpf.h"
#include "proto/macros.h"

static int link_by_path(int program, pid_t pid, const char *path, size_t count,
			const uint64_t *offsets, const uint64_t *cookies)
{
	const struct {
		uint32_t program, target, attach_type, flags;
		uint64_t path, offsets, counter_offsets, cookies;
		uint32_t count, uprobe_flags;
		int32_t pid;
		uint32_t unused;
	} link = { .program = (uint32_t)program,
		   .attach_type = ATTACH_UPROBE_MULTI,
		   .path = (uintptr_t)path,
		   .offsets = (uintptr_t)offsets,
		   .cookies = (uintptr_t)cookies,
		   .count = (uint32_t)count,
		   .pid = pid };
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link));
}

int multi_link_create(int program, pid_t pid, int file, size_t count, const uint64_t *offsets,
		      const uint64_t *cookies)
{
	return link_by_path(program, pid, file_path_of(file).text, count, offsets, cookies);
}

// A kernel that has them objects to a path that is no file. At first it ran the program only for
// the one thread with that id; the change that cured this (Linux 6.10) also refuses a negative id.
bool multi_link_is_usable(void)
{
	static const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						   { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
	AUTO_CLOSE int program = libbpf.bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing,
						      ARRAY_SIZE(nothing), &options);
	const uint64_t zero = 0;
	return program >= 0 && link_by_path(program, getpid(), "/", 1, &zero, &zero) < 0 &&
	       errno == EBADF && link_by_path(program, -1, "/", 1, &zero, &zero) < 0 &&
	       errno == EINVAL;
}
