#include <errno.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/base/text.h"
#include "agent/gpu/api.h"
#include "agent/gpu/objects.h"
#include "agent/gpu/timing.h"
#include "libattach/core/rocm.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"
#include "runtimes/hsa/flights.h"

#define SYSTEM_TIMESTAMP 2
#define SYSTEM_TIMESTAMP_FREQUENCY 3
#define AGENT_NAME 0
#define AGENT_DEVICE 17
#define AGENT_NAME_SIZE 64
#define MAX_TABLE_SIZE 65536
#define CHANGES_PATIENCE_NS NS_PER_S
#define SHUT_DOWN_PATIENCE_NS NS_PER_S

struct hsa hsa;

static struct {
	int pid;
	_Atomic uint32_t life; // Keeps hsa_shut_down() and the control thread apart.
	_Atomic uint32_t surveying, changing;
	_Atomic bool saw_init;
	bool surveyed;
	uint64_t frequency;
	_Atomic int64_t clock_offset_ns, clock_read_ns;
} own;

static int (*_Atomic next_init)(void), (*_Atomic next_shut_down)(void);

bool hsa_change_begin(void)
{
	// Any other thread may be inside a change already, or be the one that surveys.
	if (!gpu_thread())
		return false;
	for (own.changing++; own.surveying; own.changing++) {
		own.changing--;
		sys_futex_wait(&own.surveying, true, -1);
	}
	return true;
}

void hsa_change_end(bool begun)
{
	own.changing -= begun;
}

int64_t hsa_agent_id(uint64_t handle)
{
	FOR_EACH (each, hsa.agents, hsa.agent_count)
		if (each->handle == handle)
			return each->id;
	return LATT_UNKNOWN;
}

static int64_t ticks_in_ns(uint64_t ticks)
{
	return (int64_t)(ticks / own.frequency * NS_PER_S +
			 ticks % own.frequency * NS_PER_S / own.frequency);
}

static int64_t read_clock_ns(void)
{
	uint64_t ticks = 0;
	hsa.call.system_get_info(SYSTEM_TIMESTAMP, &ticks);
	return ticks_in_ns(ticks);
}

// The runtime's clock counts a suspension, and may drift.
static void compare_clocks(void)
{
	own.clock_offset_ns = gpu_clock_offset_ns(read_clock_ns);
	own.clock_read_ns = sys_now_ns();
}

int64_t hsa_time_ns(uint64_t system_ticks)
{
	if (sys_now_ns() - own.clock_read_ns > NS_PER_S)
		compare_clocks();
	return ticks_in_ns(system_ticks) + own.clock_offset_ns;
}

static int add_agent(uint64_t handle, void *unused)
{
	static const char *const types[] = { "cpu", "gpu" };
	char name[AGENT_NAME_SIZE + 1] = "";
	uint32_t type = UINT32_MAX;
	hsa.call.agent_get_info(handle, AGENT_NAME, name);
	hsa.call.agent_get_info(handle, AGENT_DEVICE, &type);
	struct latt_event birth = { LATT_EVENT_GPU_AGENT, .time_ns = LATT_UNKNOWN,
				    .gpu_object = { .handle = handle,
						    .name = name,
						    .type = type < ARRAY_SIZE(types) ? types[type]
										     : "other" } };
	int64_t id = (int64_t)gpu_object_add(hsa.runtime, &birth);
	if (id && hsa.agent_count < HSA_MAX_AGENTS) {
		hsa.agents[hsa.agent_count] = (struct hsa_agent){ handle, id };
		hsa.agent_count++;
	}
	return 0;
}

static bool is_initialised(const struct runtime *runtime)
{
	return rocm_state_of_hsa(&runtime->image, &runtime->facts) == LATT_RUNTIME_INITIALISED;
}

static void forget(bool alive)
{
	hsa.following = false;
	hsa_queues_forget(alive, false);
	flights_forget(alive, false);
	hsa_code_forget(false);
	hsa.agent_count = 0;
	hsa.times_copies = false;
}

static void begin_following(void)
{
	hsa.call.system_get_info(SYSTEM_TIMESTAMP_FREQUENCY, &own.frequency);
	own.frequency = GREATER(own.frequency, 1);
	compare_clocks();
	hsa.call.iterate_agents(add_agent, NULL);
	hsa.following = true;
}

static void survey_at_rest(void)
{
	struct careful_reader careful = careful_reader_open();
	hsa_code_survey();
	hsa_memory_survey(&careful);
	// The runtime's own queues do the copying, so this changes how those run.
	bool is_new = atomic_exchange(&own.saw_init, false);
	if (!hsa.times_copies && (is_new || gpu_flags() & LATT_GPU_OLD_QUEUES))
		hsa.times_copies = hsa_queues_time_copies(&careful.reader, !is_new);
	careful_reader_close(&careful);
}

static void survey_objects(void)
{
	// The wrappers go straight on until this, and a survey then finds what they made.
	if (!hsa.following && !hsa_code_begin()) {
		gpu_note_gap("this release of ROCr lacks hsa_ven_amd_loader_iterate_executables");
		return;
	}
	if (!hsa.following)
		begin_following();
	own.surveying = true;
	int64_t deadline_ns = sys_now_ns() + CHANGES_PATIENCE_NS;
	while (own.changing && sys_now_ns() < deadline_ns)
		sys_sleep_ns(50 * NS_PER_US);
	if (own.changing)
		gpu_request_survey();
	else
		survey_at_rest();
	own.surveying = false;
	sys_futex_wake(&own.surveying, INT32_MAX);
}

static void survey(struct runtime *runtime)
{
	// It has started since we did, so we have no calls yet. We are about to be started again.
	if (!runtime->api->hsa_root)
		return;
	sys_lock(&own.life);
	// An hsa_shut_down() that began before our wrapper went in could end it under us.
	bool referenced = !own.surveyed && is_initialised(runtime) && !hsa.call.init();
	own.surveyed = true;
	if (is_initialised(runtime))
		survey_objects();
	if (referenced)
		hsa.call.shut_down();
	bool ended = !is_initialised(runtime);
	if (ended)
		forget(false);
	sys_unlock(&own.life);
	if (ended)
		runtime_check(runtime);
}

static bool poll(struct runtime *runtime)
{
	sys_lock(&own.life);
	bool again = hsa.following && hsa_queues_poll();
	again |= hsa.following && flights_poll();
	sys_unlock(&own.life);
	return again;
}

static struct runtime *followed_runtime(void)
{
	struct runtime *runtime = hsa.runtime;
	return runtime && runtime->followed ? runtime : NULL;
}

static int wrap_init(void)
{
	struct runtime *runtime = followed_runtime();
	bool was_running = !runtime || is_initialised(runtime);
	int status = next_init();
	// The control thread may have noticed the start first, but cannot know that it is so fresh.
	if (!status && runtime && !(was_running && hsa.following) && gpu_thread()) {
		own.saw_init = !was_running;
		runtime_check(runtime);
		gpu_await_refresh();
	}
	return status;
}

// Only the last of these ends the runtime, which we learn afterwards. It then resets its tables.
static int wrap_shut_down(void)
{
	struct gpu_thread *thread = gpu_quiet_begin();
	sys_lock(&own.life);
	struct runtime *runtime = followed_runtime();
	if (hsa.following) {
		flights_poll();
		flights_return_signals();
	}
	int status = next_shut_down();
	bool ended = runtime && !is_initialised(runtime);
	if (ended)
		forget(false);
	sys_unlock(&own.life);
	gpu_quiet_end(thread);
	if (ended) {
		runtime_check(runtime);
		gpu_await_refresh();
	}
	return status;
}

static const struct hsa_wrapper own_wrappers[] = { HSA_WRAPPER(init),
						   HSA_WRAPPER(shut_down),
						   { 0 } };

static bool describe_table(const struct runtime *runtime, uint64_t address,
			   struct cpu_table_source source, struct gpu_table *ret)
{
	const struct hsa_table_version *version = (const void *)address;
	if (!source.address || source.is_function || *(const uint64_t *)source.address != address ||
	    !runtime_owns(&runtime->image, address, sizeof(*version), PF_R | PF_W))
		return false;
	*ret = (struct gpu_table){ source, (char *)address, sizeof(*version), version->size };
	return version->size > sizeof(*version) && version->size <= MAX_TABLE_SIZE &&
	       version->size % sizeof(void *) == 0 &&
	       runtime_owns(&runtime->image, address, version->size, PF_R | PF_W);
}

static bool describe_tables(const struct runtime *runtime, struct gpu_api *ret)
{
	const struct hsa_root *root = (const void *)rocm_hsa_root(&runtime->image, &runtime->facts);
	struct cpu_table_source core = { runtime->facts.state_at };
	struct cpu_table_source amd = rocm_table_source(
		&runtime->image, "hsa_amd_coherency_get_type", sizeof(struct hsa_table_version));
	bool found = root && describe_table(runtime, root->core, core, &ret->tables[0]) &&
		     describe_table(runtime, root->amd, amd, &ret->tables[1]);
	ret->table_count = found ? 2 : 0;
	return found;
}

static const char *lacking(const char *name)
{
	static const char reason[] = "this release's tables do not verifiably hold ";
	static char text[sizeof(reason) + 64];
	memcpy(text, reason, sizeof(reason));
	text_append(text, sizeof(text), name);
	return text;
}

#define CALL(name)                                    \
	{                                             \
		"hsa_" #name, (void **)&hsa.call.name \
	}

static const char *find_calls(const struct gpu_api *api)
{
	static const struct {
		const char *name;
		void **pointer;
	} calls[] = {
		CALL(init),
		CALL(shut_down),
		CALL(system_get_info),
		CALL(system_get_major_extension_table),
		CALL(iterate_agents),
		CALL(agent_get_info),
		CALL(executable_get_info),
		CALL(executable_iterate_symbols),
		CALL(executable_symbol_get_info),
		CALL(signal_destroy),
		CALL(signal_store_screlease),
		CALL(amd_signal_create),
		CALL(amd_pointer_info),
		CALL(amd_profiling_set_profiler_enabled),
		CALL(amd_profiling_async_copy_enable),
		CALL(amd_profiling_get_async_copy_time),
		CALL(amd_profiling_convert_tick_to_system_domain),
		CALL(amd_queue_cu_get_mask),
		CALL(amd_queue_cu_set_mask),
	};
	FOR_EACH (call, calls, ARRAY_SIZE(calls)) {
		const struct gpu_function *function = gpu_api_find(api, call->name);
		if (!function || !function->slot)
			return lacking(call->name);
		*call->pointer = function->chain.original;
	}
	return NULL;
}

static const char *add_wrappers(const struct gpu_api *api)
{
	static const struct hsa_wrapper *const lists[] = { own_wrappers,	hsa_memory_wrappers,
							   hsa_code_wrappers,	hsa_queue_wrappers,
							   hsa_packet_wrappers, hsa_copy_wrappers };
	FOR_EACH (list, lists, ARRAY_SIZE(lists))
		for (const struct hsa_wrapper *each = *list; each->name; each++) {
			struct gpu_function *function = gpu_api_find(api, each->name);
			if (function && function->slot)
				gpu_function_wrap(function, each->wrapper, each->next);
			else if (!each->optional)
				return lacking(each->name);
		}
	return NULL;
}

// Until the runtime starts, its tables may not exist, and it has only one function to call.
static const char *await_init(struct runtime *runtime)
{
	struct gpu_api wanted = { "hsa_init" };
	describe_tables(runtime, &wanted);
	const char *failure = gpu_api_open(runtime, &wanted);
	struct gpu_function *init = failure ? NULL : gpu_api_find(runtime->api, "hsa_init");
	if (!init)
		return failure ? failure : lacking("hsa_init");
	gpu_function_wrap(init, wrap_init, &next_init);
	return NULL;
}

static const char *follow(struct runtime *runtime)
{
	struct gpu_api wanted = { "hsa_*", LATT_API_HSA };
	if (!describe_tables(runtime, &wanted))
		return "this release's HsaApiTable cannot be found, or its sizes are not credible";
	wanted.hsa_root = (const void *)rocm_hsa_root(&runtime->image, &runtime->facts);
	// ROCr 7.0 keeps no record of a mask that it gives the driver. Only a queue of our own
	// could show that, so we go by a function that came with it.
	hsa.forgets_masks = runtime_function(runtime, "hsa_amd_memory_get_preferred_copy_engine");
	const char *failure = gpu_api_open(runtime, &wanted);
	failure = failure ? failure : find_calls(runtime->api);
	return failure ? failure : add_wrappers(runtime->api);
}

// A child has what its parent's threads left, held locks included.
static void disown(void)
{
	memset(&hsa, 0, sizeof(hsa));
	own.life = own.surveying = own.changing = 0;
	hsa_queues_forget(false, true);
	flights_forget(false, true);
	hsa_code_forget(true);
}

static const char *start(struct runtime *runtime)
{
	if (own.pid && own.pid != agent->pid)
		disown();
	own.pid = agent->pid;
	if (hsa.runtime)
		return "the process has another copy of ROCr, which we follow";
	const char *failure =
		runtime->state == LATT_RUNTIME_LOADED ? await_init(runtime) : follow(runtime);
	if (failure) {
		gpu_api_close(runtime, true);
		return failure;
	}
	hsa.runtime = runtime;
	own.surveyed = false;
	gpu_api_connect(runtime->api);
	return NULL;
}

// A thread in the last hsa_shut_down() may be waiting for the loader's lock, which we hold. Any
// other is soon done.
static void stop(struct runtime *runtime, bool mapped)
{
	int64_t deadline_ns = sys_now_ns() + SHUT_DOWN_PATIENCE_NS;
	bool locked;
	while (!(locked = sys_try_lock(&own.life)) && sys_now_ns() < deadline_ns)
		sys_sleep_ns(100 * NS_PER_US);
	forget(locked && mapped && is_initialised(runtime));
	hsa.runtime = NULL;
	if (locked)
		sys_unlock(&own.life);
}

static int initialise(struct runtime *runtime)
{
	int (*init)(void) = runtime_function(runtime, "hsa_init");
	return init() ? -ENODEV : 0;
}

static const struct gpu_adapter gpu = {
	.agents = GPU_REPLAY_COMPLETE,
	.queues = GPU_REPLAY_COMPLETE,
	.code_objects = GPU_REPLAY_COMPLETE,
	.allocations = GPU_REPLAY_COMPLETE,
	.restarts = true,
	.start = start,
	.stop = stop,
	.survey = survey,
	.poll = poll,
};

static const struct runtime_adapter rocr = {
	.name = "hsa",
	.init_calls = "hsa_init",
	.fini_calls = "hsa_shut_down",
	.initialise = initialise,
	.gpu = &gpu,
};
RUNTIME_ADAPTER(rocr);
