// The adapter for OpenCL, through its ICD loader.
//
// OpenCL cannot list a program's objects, so each is adopted at its next use. That goes for devices
// too: asking for them starts the driver, and PoCL fails a thread that asks while another starts
// it.
#include <errno.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/gpu/api.h"
#include "proto/macros.h"
#include "proto/strings.h"
#include "runtimes/opencl/tables.h"

#define VERSION_TEXT_SIZE 1024

struct opencl opencl;
cl_icd_dispatch opencl_call;
volatile cl_icd_dispatch opencl_next;

static const struct runtime *started;
static bool diverted;

bool opencl_is_traced(void)
{
	return opencl.runtime && opencl.pid == agent->pid && gpu_thread();
}

int opencl_version(cl_platform_id platform)
{
	static const char prefix[] = "OpenCL ";
	char text[VERSION_TEXT_SIZE] = "";
	opencl_call.clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof(text), text, NULL);
	const char *number = text + strlen(prefix);
	if (!has_prefix(text, prefix) || number[1] != '.')
		return 0;
	unsigned major = (unsigned)(number[0] - '0'), minor = (unsigned)(number[2] - '0');
	return major < 10 && minor < 10 ? (int)(major * 10 + minor) : 0;
}

static void add_wrappers(const struct gpu_api *api, const struct opencl_wrapper *list)
{
	for (const struct opencl_wrapper *each = list; each->name; each++) {
		struct gpu_function *function = gpu_api_find(api, each->name);
		if (function)
			gpu_function_wrap(function, each->wrapper, (void *)each->next);
	}
}

static const char *start(struct runtime *runtime)
{
	// A child has what its parent's threads left, held locks included.
	if (opencl.pid != agent->pid) {
		memset(&opencl, 0, sizeof(opencl));
		opencl.pid = agent->pid;
		started = NULL;
	}
	if (started)
		return "the process has another ICD loader, which we follow";
	if (runtime_pin(runtime))
		return "its library cannot be kept loaded";
	const char *failure = opencl_tables_prepare(runtime);
	failure = failure ? failure : gpu_api_open(runtime, &(struct gpu_api){ "cl*" });
	if (failure)
		return failure;
	add_wrappers(runtime->api, opencl_object_wrappers);
	add_wrappers(runtime->api, opencl_buffer_wrappers);
	add_wrappers(runtime->api, opencl_command_wrappers);
	add_wrappers(runtime->api, opencl_extension_wrappers);
	started = runtime;
	diverted = false;
	opencl.session++;
	opencl.device_count = 0;
	opencl.runtime = runtime;
	gpu_api_connect(runtime->api);
	return NULL;
}

static const char *join(struct runtime *runtime)
{
	opencl.runtime = runtime;
	return NULL;
}

static void survey(struct runtime *runtime)
{
	if (diverted || agent->exiting)
		return;
	diverted = opencl_tables_divert(runtime);
	if (!diverted)
		gpu_request_survey();
}

static bool poll(struct runtime *runtime)
{
	return opencl_poll();
}

static void leave(struct runtime *runtime)
{
	opencl.runtime = NULL;
	opencl_forget();
}

static void stop(struct runtime *runtime, bool mapped)
{
	opencl.runtime = NULL;
	started = NULL;
	opencl_tables_restore();
}

static int initialise(struct runtime *runtime)
{
	cl_api_clGetPlatformIDs get_platforms = runtime_function(runtime, "clGetPlatformIDs");
	cl_uint count = 0;
	if (get_platforms(0, NULL, &count) || !count)
		return -ENODEV;
	runtime_report(runtime, LATT_RUNTIME_INITIALISED);
	return 0;
}

static const struct gpu_adapter gpu = {
	.agents = GPU_REPLAY_ADOPTED,
	.queues = GPU_REPLAY_ADOPTED,
	.code_objects = GPU_REPLAY_ADOPTED,
	.allocations = GPU_REPLAY_ADOPTED,
	.start = start,
	.stop = stop,
	.join = join,
	.leave = leave,
	.survey = survey,
	.poll = poll,
};

static const struct runtime_adapter icd = {
	.name = "opencl",
	.initialise = initialise,
	.gpu = &gpu,
};
RUNTIME_ADAPTER(icd);
