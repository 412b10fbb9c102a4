// Code objects, and the names of their kernels.
#include <lateattach/demangle.h>
#include <string.h>

#include "agent/gpu/gpu.h"
#include "agent/gpu/objects.h"
#include "libattach/core/sys.h"
#include "proto/hash.h"
#include "proto/macros.h"
#include "runtimes/hsa/hsa.h"

#define EXTENSION_LOADER 0x201
#define EXECUTABLE_STATE 2
#define EXECUTABLE_FROZEN 1
#define CODE_AGENT 3
#define CODE_LOAD_BASE 9
#define CODE_LOAD_SIZE 10
#define CODE_URI_LENGTH 11
#define CODE_URI 12
#define SYMBOL_TYPE 0
#define SYMBOL_NAME_LENGTH 1
#define SYMBOL_NAME 2
#define SYMBOL_KERNEL_OBJECT 22
#define SYMBOL_IS_KERNEL 1

#define BUCKETS 8192
#define MAX_DEMANGLED_SIZE 16384

// hsa_ven_amd_loader_1_03_pfn_t
struct loader_calls {
	void *unused[3];
	int (*iterate_code_objects)(uint64_t executable, int (*visit)(uint64_t, uint64_t, void *),
				    void *context);
	int (*code_object_get_info)(uint64_t code_object, int attribute, void *ret);
	void *unused2;
	int (*iterate_executables)(hsa_visitor *visit, void *context);
};

struct kernel {
	uint64_t address, symbol;
	char *name; // Made on first use: a library may have tens of thousands.
	struct kernel *next_in_bucket, *sibling;
};

struct executable {
	uint64_t handle;
	struct kernel *kernels;
	struct executable *older;
	bool found;
};

static struct {
	_Atomic uint32_t lock;
	struct executable *newest;
	struct kernel *buckets[BUCKETS];
} known;

static struct loader_calls loader;
static int (*_Atomic next_executable_freeze)(uint64_t, const char *);
static int (*_Atomic next_executable_destroy)(uint64_t);

static struct kernel **place_of_kernel(uint64_t address)
{
	struct kernel **place = &known.buckets[hash_word(0, address) % BUCKETS];
	while (*place && (*place)->address != address)
		place = &(*place)->next_in_bucket;
	return place;
}

static struct executable **place_of_executable(uint64_t handle)
{
	struct executable **place = &known.newest;
	while (*place && (*place)->handle != handle)
		place = &(*place)->older;
	return place;
}

static char *copy_text(const char *text)
{
	char *copy = text ? gpu_allocate(strlen(text) + 1) : NULL;
	return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

static char *read_name(uint64_t symbol)
{
	uint32_t length = 0;
	hsa.call.executable_symbol_get_info(symbol, SYMBOL_NAME_LENGTH, &length);
	size_t size = length + 1 + MAX_DEMANGLED_SIZE;
	char *text = gpu_allocate(size), *name = NULL;
	if (text && !hsa.call.executable_symbol_get_info(symbol, SYMBOL_NAME, text)) {
		if (length > 3 && strcmp(text + length - 3, ".kd") == 0)
			text[length - 3] = '\0';
		name = copy_text(latt_demangle(text, text + length + 1, MAX_DEMANGLED_SIZE, 0));
	}
	gpu_release(text, size);
	return name;
}

char *hsa_kernel_name(uint64_t address)
{
	sys_lock(&known.lock);
	struct kernel *kernel = *place_of_kernel(address);
	if (kernel && !kernel->name)
		kernel->name = read_name(kernel->symbol);
	char *name = copy_text(kernel ? kernel->name : NULL);
	sys_unlock(&known.lock);
	return name;
}

// The caller holds the lock.
static void drop(struct executable **place)
{
	struct executable *executable = *place;
	*place = executable->older;
	for (struct kernel *kernel; (kernel = executable->kernels);) {
		executable->kernels = kernel->sibling;
		struct kernel **link = &known.buckets[hash_word(0, kernel->address) % BUCKETS];
		while (*link != kernel)
			link = &(*link)->next_in_bucket;
		*link = kernel->next_in_bucket;
		gpu_release(kernel->name, kernel->name ? strlen(kernel->name) + 1 : 0);
		gpu_release(kernel, sizeof(*kernel));
	}
	gpu_release(executable, sizeof(*executable));
}

static int add_kernel(uint64_t handle, uint64_t symbol, void *context)
{
	struct executable *executable = context;
	uint32_t type = 0;
	uint64_t address = 0;
	hsa.call.executable_symbol_get_info(symbol, SYMBOL_TYPE, &type);
	if (type == SYMBOL_IS_KERNEL)
		hsa.call.executable_symbol_get_info(symbol, SYMBOL_KERNEL_OBJECT, &address);
	struct kernel *kernel = address ? gpu_allocate(sizeof(*kernel)) : NULL;
	if (!kernel)
		return 0;
	struct kernel **bucket = &known.buckets[hash_word(0, address) % BUCKETS];
	*kernel = (struct kernel){ address, symbol, NULL, *bucket, executable->kernels };
	*bucket = executable->kernels = kernel;
	return 0;
}

static int add_code_object(uint64_t executable, uint64_t code, void *time_ns)
{
	uint64_t address = 0, size = 0, agent = 0;
	uint32_t length = 0;
	loader.code_object_get_info(code, CODE_LOAD_BASE, &address);
	loader.code_object_get_info(code, CODE_LOAD_SIZE, &size);
	loader.code_object_get_info(code, CODE_AGENT, &agent);
	loader.code_object_get_info(code, CODE_URI_LENGTH, &length);
	char *uri = gpu_allocate(length + 1);
	if (uri)
		loader.code_object_get_info(code, CODE_URI, uri);
	gpu_object_add(hsa.runtime, &(struct latt_event){ LATT_EVENT_GPU_CODE_LOAD,
							  .time_ns = *(const int64_t *)time_ns,
							  .gpu_object = {
								  .handle = address,
								  .name = uri,
								  .size = (int64_t)size,
								  .agent = hsa_agent_id(agent),
							  } });
	gpu_release(uri, length + 1);
	return 0;
}

static int remove_code_object(uint64_t executable, uint64_t code, void *unused)
{
	uint64_t address = 0;
	loader.code_object_get_info(code, CODE_LOAD_BASE, &address);
	gpu_object_remove(LATT_EVENT_GPU_CODE_LOAD, address);
	return 0;
}

// ROCr 5 also lists the places of those that have been destroyed, as 0.
static int add_executable(uint64_t handle, void *time_ns)
{
	uint32_t state = 0;
	if (!handle || hsa.call.executable_get_info(handle, EXECUTABLE_STATE, &state) ||
	    state != EXECUTABLE_FROZEN)
		return 0;
	sys_lock(&known.lock);
	struct executable **place = place_of_executable(handle);
	if (*place && *(const int64_t *)time_ns != LATT_UNKNOWN) {
		drop(place);
		place = place_of_executable(handle);
	}
	if (!*place && (*place = gpu_allocate(sizeof(**place)))) {
		(*place)->handle = handle;
		hsa.call.executable_iterate_symbols(handle, add_kernel, *place);
	}
	if (*place)
		(*place)->found = true;
	sys_unlock(&known.lock);
	loader.iterate_code_objects(handle, add_code_object, time_ns);
	return 0;
}

// Drops those that have not been found since the last time, or all.
static void drop_missing(bool all)
{
	sys_lock(&known.lock);
	for (struct executable **place = &known.newest; *place;) {
		if (all || !(*place)->found) {
			drop(place);
		} else {
			(*place)->found = false;
			place = &(*place)->older;
		}
	}
	sys_unlock(&known.lock);
}

bool hsa_code_begin(void)
{
	return !hsa.call.system_get_major_extension_table(EXTENSION_LOADER, 1, sizeof(loader),
							  &loader) &&
	       loader.iterate_executables;
}

void hsa_code_survey(void)
{
	gpu_objects_mark(hsa.runtime, LATT_EVENT_GPU_CODE_LOAD);
	loader.iterate_executables(add_executable, &(int64_t){ LATT_UNKNOWN });
	gpu_objects_sweep(hsa.runtime, LATT_EVENT_GPU_CODE_LOAD);
	drop_missing(false);
}

void hsa_code_forget(bool inherited)
{
	if (inherited)
		memset(&known, 0, sizeof(known));
	drop_missing(true);
}

static int wrap_executable_freeze(uint64_t executable, const char *options)
{
	bool begun = hsa_change_begin();
	int status = next_executable_freeze(executable, options);
	if (!status && hsa.following)
		add_executable(executable, &(int64_t){ sys_now_ns() });
	hsa_change_end(begun);
	return status;
}

static int wrap_executable_destroy(uint64_t executable)
{
	bool begun = hsa_change_begin();
	sys_lock(&known.lock);
	struct executable **place = place_of_executable(executable);
	bool was_known = *place;
	if (was_known)
		drop(place);
	sys_unlock(&known.lock);
	if (was_known)
		loader.iterate_code_objects(executable, remove_code_object, NULL);
	int status = next_executable_destroy(executable);
	hsa_change_end(begun);
	return status;
}

const struct hsa_wrapper hsa_code_wrappers[] = {
	HSA_WRAPPER(executable_freeze),
	HSA_WRAPPER(executable_destroy),
	{ 0 },
};
