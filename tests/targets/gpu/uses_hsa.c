// Dispatches kernels through ROCr, and lists what it has made there. Its argument is a code object.
// Two workers have a queue each, and two share one.
#include "gpu/workers.h"

#include <dlfcn.h>
#include <fcntl.h>

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>

#define OK(call) CHECK((call) == HSA_STATUS_SUCCESS)
#define QUEUES 3
#define QUEUE_SIZE 64
#define MOST 16
#define MAX_CODE_SIZE (1 << 16)

static const char *code_path;
static hsa_agent_t agents[MOST], gpu;
static int agent_count;
static hsa_amd_memory_pool_t host_pool, device_pool;
static hsa_queue_t *queues[QUEUES];
static hsa_signal_t done[WORKERS];
static hsa_executable_t executables[MOST];
static hsa_code_object_reader_t readers[MOST];
static int executable_count;
static uint64_t kernels[WORKERS];
static struct {
	void *address;
	size_t size;
} blocks[MOST];
static int block_count;
static struct {
	struct job jobs[WORKERS][BATCH];
	_Atomic uint64_t sums[WORKERS];
	_Atomic uint64_t gate, other_sum;
} * shared;

static hsa_status_t on_pool(hsa_amd_memory_pool_t pool, void *ret)
{
	hsa_amd_segment_t segment;
	OK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment));
	if (segment != HSA_AMD_SEGMENT_GLOBAL)
		return HSA_STATUS_SUCCESS;
	*(hsa_amd_memory_pool_t *)ret = pool;
	return HSA_STATUS_INFO_BREAK;
}

static hsa_status_t on_agent(hsa_agent_t agent, void *unused)
{
	hsa_device_type_t type;
	OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
	if (type == HSA_DEVICE_TYPE_GPU)
		gpu = agent;
	agents[agent_count++] = agent;
	hsa_amd_agent_iterate_memory_pools(agent, on_pool,
					   type == HSA_DEVICE_TYPE_GPU ? &device_pool : &host_pool);
	return HSA_STATUS_SUCCESS;
}

static void *allocate_from(hsa_amd_memory_pool_t pool, size_t size)
{
	blocks[block_count].size = size;
	OK(hsa_amd_memory_pool_allocate(pool, size, 0, &blocks[block_count].address));
	OK(hsa_amd_agents_allow_access(1, &gpu, NULL, blocks[block_count].address));
	return blocks[block_count++].address;
}

static void allocate(uint64_t size)
{
	allocate_from(device_pool, size);
}

static void free_last(uint64_t unused)
{
	OK(hsa_amd_memory_pool_free(blocks[--block_count].address));
}

// The workers then use the kernels of this copy.
static void load(uint64_t from_memory)
{
	static char *image;
	image = image ? image : malloc(MAX_CODE_SIZE);
	int file = open(code_path, O_RDONLY | O_CLOEXEC);
	hsa_code_object_reader_t *reader = &readers[executable_count];
	if (from_memory)
		OK(hsa_code_object_reader_create_from_memory(
			image, (size_t)read(file, image, MAX_CODE_SIZE), reader));
	else
		OK(hsa_code_object_reader_create_from_file(file, reader));
	hsa_executable_t *executable = &executables[executable_count++];
	OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
				     NULL, executable));
	OK(hsa_executable_load_agent_code_object(*executable, gpu, *reader, NULL, NULL));
	OK(hsa_executable_freeze(*executable, NULL));
	close(file);
	for (int i = 0; i < WORKERS; i++) {
		char name[32];
		hsa_executable_symbol_t symbol;
		snprintf(name, sizeof(name), "%s.kd", kernel_names[i]);
		OK(hsa_executable_get_symbol_by_name(*executable, name, &gpu, &symbol));
		OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
						  &kernels[i]));
	}
}

static void unload_last(uint64_t unused)
{
	OK(hsa_executable_destroy(executables[--executable_count]));
	OK(hsa_code_object_reader_destroy(readers[executable_count]));
}

static void renew_queues(uint64_t with_profiling)
{
	for (int i = 0; i < QUEUES; i++) {
		if (queues[i])
			OK(hsa_queue_destroy(queues[i]));
		OK(hsa_queue_create(gpu, QUEUE_SIZE, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0,
				    &queues[i]));
		if (with_profiling)
			OK(hsa_amd_profiling_set_profiler_enabled(queues[i], 1));
	}
}

static void init(uint64_t unused)
{
	OK(hsa_init());
	OK(hsa_iterate_agents(on_agent, NULL));
	shared = memset(allocate_from(host_pool, 8192), 0, 8192);
	allocate(4 << 20);
	allocate(4096); // ROCr carves small ones out of one block.
	allocate(8192);
	load(false);
	renew_queues(false);
	for (int i = 0; i < WORKERS; i++) {
		OK(hsa_signal_create(0, 0, NULL, &done[i]));
		workers[i].launched = 0;
	}
}

static void shut_down(uint64_t unused)
{
	for (int i = 0; i < QUEUES; i++) {
		OK(hsa_queue_destroy(queues[i]));
		queues[i] = NULL;
	}
	for (int i = 0; i < WORKERS; i++)
		OK(hsa_signal_destroy(done[i]));
	OK(hsa_shut_down());
	agent_count = executable_count = block_count = 0;
}

static void set_masks(uint64_t mask)
{
	for (int i = 0; i < QUEUES; i++)
		OK(hsa_amd_queue_cu_set_mask(queues[i], 32, &(uint32_t){ (uint32_t)mask }));
}

static void count_masks(uint64_t mask)
{
	int (*count)(uint32_t) = dlsym(RTLD_DEFAULT, "queues_with_mask");
	printf("%d", count((uint32_t)mask));
}

static bool flooding, in_clusters;

static void use_clusters(uint64_t on)
{
	in_clusters = on;
}

// While flooding, threads overtake each other at each step.
static void dawdle(uint64_t index)
{
	if (flooding && index % 7 == 0)
		usleep(100);
}

// Its grid tells which worker's it is.
__attribute__((noinline)) static void launch(int worker, struct job *job, hsa_signal_t signal)
{
	hsa_queue_t *queue = queues[worker < QUEUES && !flooding ? worker : QUEUES - 1];
	uint64_t index = hsa_queue_add_write_index_screlease(queue, 1);
	while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size)
		usleep(50);
	hsa_kernel_dispatch_packet_t *packet =
		(hsa_kernel_dispatch_packet_t *)queue->base_address + index % queue->size;
	packet->workgroup_size_x = packet->workgroup_size_y = packet->workgroup_size_z = 1;
	packet->grid_size_x = (uint32_t)worker + 1;
	packet->grid_size_y = packet->grid_size_z = 1;
	packet->kernel_object = kernels[worker];
	packet->kernarg_address = job;
	packet->completion_signal = signal;
	uint32_t header = HSA_PACKET_TYPE_KERNEL_DISPATCH | 1 << HSA_PACKET_HEADER_BARRIER;
	uint32_t setup = 1;
	if (in_clusters) {
		// So many clusters, by 3 by 5, each of 2 by 7 by 4 groups.
		packet->grid_size_y = 3 | 5 << 16;
		packet->grid_size_z = 2 | 7 << 8 | 4 << 16;
		packet->workgroup_size_y = 10;
		header = HSA_PACKET_TYPE_VENDOR_SPECIFIC | 1 << HSA_PACKET_HEADER_BARRIER;
		setup = FORMAT_CLUSTERS | 3 << 8;
	}
	dawdle(index);
	__atomic_store_n((uint32_t *)packet, header | setup << 16, __ATOMIC_RELEASE);
	dawdle(index + 3);
	hsa_signal_store_screlease(queue->doorbell_signal, (hsa_signal_value_t)index);
}

static void await(hsa_signal_t signal)
{
	while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
					 HSA_WAIT_STATE_BLOCKED))
		;
}

// Only the last kernel has a completion signal.
static uint64_t run_batch(int worker, uint64_t first)
{
	hsa_signal_store_relaxed(done[worker], 1);
	for (int i = 0; i < BATCH; i++) {
		struct job *job = &shared->jobs[worker][i];
		*job = (struct job){ JOB_MAGIC, &shared->sums[worker], first + (uint64_t)i, NULL };
		launch(worker, job, i == BATCH - 1 ? done[worker] : (hsa_signal_t){ 0 });
	}
	await(done[worker]);
	return shared->sums[worker];
}

#define FLOOD 200

static void *flood_from(void *argument)
{
	struct worker *me = argument;
	int worker = (int)(me - workers);
	me->tid = syscall(SYS_gettid);
	struct job *job = shared->jobs[worker];
	*job = (struct job){ JOB_MAGIC, &shared->other_sum, 1, NULL };
	hsa_signal_store_relaxed(done[worker], 1);
	for (int i = 1; i <= FLOOD; i++)
		launch(worker, job, i == FLOOD ? done[worker] : (hsa_signal_t){ 0 });
	await(done[worker]);
	return NULL;
}

// All workers launch on one queue without waiting, so that it is full.
static void flood(uint64_t unused)
{
	flooding = true;
	shared->other_sum = 0;
	for (int i = 0; i < WORKERS; i++)
		CHECK(!pthread_create(&workers[i].thread, NULL, flood_from, &workers[i]));
	workers_join();
	CHECK(shared->other_sum == (uint64_t)WORKERS * FLOOD);
	flooding = false;
}

static uint64_t hung_ns;

// The second worker's kernel never ends, and so many more wait behind it.
static void hang(uint64_t behind)
{
	struct job *job = shared->jobs[1];
	*job = (struct job){ JOB_MAGIC, &shared->other_sum, 1, &shared->gate };
	shared->gate = 1;
	hsa_signal_store_relaxed(done[1], (hsa_signal_value_t)behind + 1);
	hung_ns = now_ns();
	for (uint64_t i = 0; i <= behind; i++)
		launch(1, job, done[1]);
}

// Answers with when the hang began and ended, and how long the runtime says that its kernel took.
static void release(uint64_t unused)
{
	uint64_t released_ns = now_ns();
	shared->gate = 0;
	await(done[1]);
	hsa_amd_profiling_dispatch_time_t time;
	OK(hsa_amd_profiling_get_dispatch_time(gpu, done[1], &time));
	printf("{\"launched\": %" PRIu64 ", \"released\": %" PRIu64 ", \"done\": %" PRIu64
	       ", \"duration\": %" PRIu64 "}",
	       hung_ns, released_ns, now_ns(), time.end - time.start);
}

// To the device and back.
static void copy(uint64_t size)
{
	char *host = (char *)shared + 4096;
	memset(host, 'x', size);
	uint64_t began_ns = now_ns();
	for (int back = 0; back < 2; back++) {
		hsa_signal_store_relaxed(done[0], 1);
		OK(hsa_amd_memory_async_copy(back ? host : blocks[1].address,
					     back ? agents[0] : gpu,
					     back ? blocks[1].address : host,
					     back ? gpu : agents[0], size, 0, NULL, done[0]));
		await(done[0]);
		CHECK(host[0] == 'x' && host[size - 1] == 'x');
		memset(host, 0, size);
	}
	printf("[%" PRIu64 ", %" PRIu64 "]", began_ns, now_ns());
}

static pthread_t churner;
static atomic_bool churning;

static void *churn_on(void *unused)
{
	while (churning) {
		hsa_queue_t *queue;
		allocate(4096);
		OK(hsa_queue_create(gpu, 2 * QUEUE_SIZE, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0,
				    &queue));
		load(false);
		free_last(0);
		OK(hsa_queue_destroy(queue));
		unload_last(0);
	}
	return NULL;
}

// Starts or stops a thread that makes and ends objects of each kind. No worker may run meanwhile.
static void churn(uint64_t on)
{
	churning = on;
	CHECK(!(on ? pthread_create(&churner, NULL, churn_on, NULL) : pthread_join(churner, NULL)));
}

static uint64_t used_ns(void)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

// These two answer with the nanoseconds of CPU that one turn takes.
static void time_clock(uint64_t count)
{
	uint64_t began_ns = used_ns();
	for (uint64_t i = 0; i < count; i++)
		now_ns();
	printf("%f", (double)(used_ns() - began_ns) / (double)count);
}

static void time_calls(uint64_t count)
{
	uint64_t began_ns = used_ns();
	for (uint64_t i = 0; i < count; i++)
		hsa_signal_load_relaxed(done[0]);
	printf("%f", (double)(used_ns() - began_ns) / (double)count);
}

static hsa_ven_amd_loader_1_01_pfn_t loader;

static hsa_status_t print_code(hsa_executable_t executable, hsa_loaded_code_object_t code,
			       void *separator)
{
	uint64_t address, size;
	OK(loader.hsa_ven_amd_loader_loaded_code_object_get_info(
		code, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE, &address));
	OK(loader.hsa_ven_amd_loader_loaded_code_object_get_info(
		code, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE, &size));
	printf("%s[\"0x%" PRIx64 "\", %" PRIu64 "]", (char *)separator, address, size);
	return HSA_STATUS_SUCCESS;
}

static void list(uint64_t unused)
{
	printf("{\"agents\": [");
	for (int i = 0; i < agent_count; i++) {
		char name[64];
		OK(hsa_agent_get_info(agents[i], HSA_AGENT_INFO_NAME, name));
		printf("%s[\"0x%" PRIx64 "\", \"%s\"]", i ? ", " : "", agents[i].handle, name);
	}
	printf("], \"queues\": [");
	for (int i = 0; i < QUEUES; i++)
		printf("%s[\"%p\", %" PRIu64 "]", i ? ", " : "", (void *)queues[i],
		       hsa_queue_load_write_index_relaxed(queues[i]));
	printf("], \"code_objects\": [");
	OK(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof(loader),
						&loader));
	for (int i = 0; i < executable_count; i++)
		OK(loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects(
			executables[i], print_code, i ? ", " : ""));
	printf("], \"allocations\": [");
	for (int i = 0; i < block_count; i++)
		printf("%s[\"%p\", %zu]", i ? ", " : "", blocks[i].address, blocks[i].size);
	printf("], \"kernels\": [");
	for (int i = 0; i < WORKERS; i++)
		printf("%s\"0x%" PRIx64 "\"", i ? ", " : "", kernels[i]);
	printf("]}");
}

int main(int argc, char **argv)
{
	static const struct command commands[] = {
		WORKER_COMMANDS,
		{ "init", init, false },
		{ "shut_down", shut_down, false },
		{ "list", list, true },
		{ "allocate", allocate, false },
		{ "free", free_last, false },
		{ "load", load, false },
		{ "unload", unload_last, false },
		{ "renew_queues", renew_queues, false },
		{ "set_masks", set_masks, false },
		{ "count_masks", count_masks, true },
		{ "use_clusters", use_clusters, false },
		{ "churn", churn, false },
		{ "flood", flood, true },
		{ "hang", hang, false },
		{ "release", release, true },
		{ "copy", copy, true },
		{ "time_calls", time_calls, true },
		{ "time_clock", time_clock, true },
		{ NULL },
	};
	target_begin();
	code_path = argv[1];
	obey(commands);
}
