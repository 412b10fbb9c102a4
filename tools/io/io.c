// The `io` tool: time and bytes by file and stack. It has the options of tally.h.
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/tally/tally.h"

#define CACHED_NAMES 4096
#define MAX_NAME_SIZE 1024
#define LINKS "/proc/thread-self/fd/"

enum {
	TIME,
	CALLS,
	READ_BYTES,
	WRITTEN_BYTES
};

// By descriptor: a text's id, and above it a hash of the file's identity. A descriptor can come to
// mean another file in ways that we do not see, so that is checked at each call.
static _Atomic uint64_t names[CACHED_NAMES];

// Not inlined, so that its buffer and the stack's do not add up.
__attribute__((noinline)) static const char *read_name(int fd)
{
	char link[sizeof(LINKS) + 12], name[MAX_NAME_SIZE], *at = link + sizeof(link);
	*--at = '\0';
	do
		*--at = (char)('0' + fd % 10);
	while (fd /= 10);
	at = memcpy(at - strlen(LINKS), LINKS, sizeof(LINKS) - 1);
	long length = syscall(SYS_readlinkat, AT_FDCWD, at, name, sizeof(name) - 1);
	if (length < 0)
		return table_text("[unknown file]");
	name[length] = '\0';
	// Each socket and pipe has a number of its own, and those never end.
	if (!strncmp(name, "socket:[", strlen("socket:[")))
		return table_text("[socket]");
	return table_text(strncmp(name, "pipe:[", strlen("pipe:[")) ? name : "[pipe]");
}

static const char *name_of(int fd, bool is_new)
{
	struct stat file;
	if (fd < 0 || syscall(SYS_fstat, fd, &file) < 0)
		return table_text("[no file]");
	uint64_t hash = (file.st_dev * 0x9e3779b97f4a7c15ULL + file.st_ino) * 0x9e3779b97f4a7c15ULL;
	uint64_t cached = names[fd % CACHED_NAMES], id_mask = (1U << TABLE_ID_BITS) - 1;
	// Event descriptors and their like have no type, and all share an inode.
	if (!is_new && cached && !((cached ^ hash) & ~id_mask) && file.st_mode & S_IFMT)
		return table_text_of_id(cached & id_mask);
	const char *name = read_name(fd);
	names[fd % CACHED_NAMES] = (hash & ~id_mask) | table_id_of_text(name);
	return name;
}

__attribute__((noinline)) static struct entry *find_entry(struct latt_tool *tool, const char *name)
{
	struct stack stack;
	stack_take(tool, &stack);
	return table_find(&stack, name, NULL);
}

// From before a call to after it we keep the low bits of the time, and the name: by then another
// thread may have closed the file.
static void before(struct latt_tool *tool, const struct latt_operation *operation, void *context)
{
	if (!tally.is_counting)
		return;
	const char *name = operation->kind == LATT_OPERATION_OPEN ? table_text("[failed open]")
								  : name_of(operation->fd, false);
	operation->call->data = (uint64_t)now_ns() >> 6 << TABLE_ID_BITS | table_id_of_text(name);
}

static void after(struct latt_tool *tool, const struct latt_operation *operation, void *context)
{
	uint64_t data = operation->call->data, id = data & ((1U << TABLE_ID_BITS) - 1);
	if (!id || !operation->call->returned)
		return;
	uint64_t time_ns =
		(((uint64_t)now_ns() >> 6 << TABLE_ID_BITS) - (data - id)) >> TABLE_ID_BITS << 6;
	bool has_opened = operation->kind == LATT_OPERATION_OPEN && !operation->failed;
	struct entry *entry =
		find_entry(tool, has_opened ? name_of(operation->fd, true) : table_text_of_id(id));
	entry_add(entry, TIME, (int64_t)time_ns);
	entry_add(entry, CALLS, 1);
	if (operation->kind == LATT_OPERATION_READ || operation->kind == LATT_OPERATION_WRITE)
		entry_add(entry,
			  operation->kind == LATT_OPERATION_READ ? READ_BYTES : WRITTEN_BYTES,
			  (int64_t)operation->size);
}

static int start(struct latt_tool *tool)
{
	memset((void *)names, 0, sizeof(names));
	return tally_explain(tool,
			     latt_on_operations(tool, LATT_OPERATIONS_FILE, before, after, NULL));
}

const struct tally_kind tally_kind = {
	{ "time", "calls", "read", "written" },
	start,
};
