#include "agent/runtimes/ompt/multiplexer.h"

#include <stdatomic.h>
#include <string.h>

#include "proto/macros.h"

// Of ompt_callbacks_t, as in OpenMP 5.2.
enum {
	THREAD_BEGIN = 1,
	THREAD_END,
	PARALLEL_BEGIN,
	PARALLEL_END,
	TASK_CREATE,
	TASK_SCHEDULE,
	IMPLICIT_TASK,
	TARGET,
	SYNC_REGION_WAIT = 16,
	DEPENDENCES = 18,
	TASK_DEPENDENCE,
	WORK,
	MASKED,
	SYNC_REGION = 23,
	FLUSH = 29,
	CANCEL,
	REDUCTION,
	DISPATCH,
	TARGET_EMI,
	TARGET_MAP_EMI = 36,
	EVENT_LIMIT = 38,
};

enum {
	SET_ERROR,
	SET_NEVER,
};

#define SCOPE_BEGIN 1
// Of ompt_task_status_t: complete, cancel, late_fulfill and taskwait_complete.
#define FINAL_STATUSES (1U << 1 | 1U << 3 | 1U << 6 | 1U << 8)

// Every argument is an integer or a pointer. Those that a callback lacks are what the registers and
// its caller's stack happen to hold, and are only passed on.
#define MAX_ARGUMENTS 11
typedef uint64_t word;
typedef word callback(word, word, word, word, word, word, word, word, word, word, word);

// A bit for each argument that points to an ompt_data_t.
#define AT(index) (1U << (index))
static const uint16_t data_arguments[EVENT_LIMIT] = {
	[THREAD_BEGIN] = AT(1),
	[THREAD_END] = AT(0),
	[PARALLEL_BEGIN] = AT(0) | AT(2),
	[PARALLEL_END] = AT(0) | AT(1),
	[TASK_CREATE] = AT(0) | AT(2),
	[TASK_SCHEDULE] = AT(0) | AT(2),
	[IMPLICIT_TASK] = AT(1) | AT(2),
	[TARGET] = AT(3),
	[SYNC_REGION_WAIT] = AT(2) | AT(3),
	[DEPENDENCES] = AT(0),
	[TASK_DEPENDENCE] = AT(0) | AT(1),
	[WORK] = AT(2) | AT(3),
	[MASKED] = AT(1) | AT(2),
	[SYNC_REGION] = AT(2) | AT(3),
	[FLUSH] = AT(0),
	[CANCEL] = AT(0),
	[REDUCTION] = AT(2) | AT(3),
	[DISPATCH] = AT(0) | AT(1),
	[TARGET_EMI] = AT(3),
};

static struct member {
	struct ompt_tool *tool;
	_Atomic bool running;
	callback *_Atomic callbacks[EVENT_LIMIT];
} members[OMPT_MAX_TOOLS];
static size_t member_count;

static struct {
	ompt_lookup *lookup;
	int (*set_callback)(int event, callback *function);
	ompt_data *(*get_thread_data)(void);
	int (*get_parallel_info)(int level, ompt_data **parallel, int *size);
	int (*get_task_info)(int level, int *flags, ompt_data **task, void *frame,
			     ompt_data **parallel, int *thread);
} runtime;

// The word of what begins with this callback, or NULL.
static ompt_data *begun_by(int event, const word *arguments)
{
	if (event == THREAD_BEGIN)
		return (ompt_data *)arguments[1];
	bool begins = event == PARALLEL_BEGIN || event == TASK_CREATE ||
		      (event == IMPLICIT_TASK && (int)arguments[0] == SCOPE_BEGIN);
	return begins ? (ompt_data *)arguments[2] : NULL;
}

static void release_ended(int event, const word *arguments)
{
	uint32_t status = (uint32_t)arguments[1];
	if (event == THREAD_END || event == PARALLEL_END ||
	    (event == TASK_SCHEDULE && status < 32 && FINAL_STATUSES >> status & 1))
		ompt_slots_release((ompt_data *)arguments[0]);
	if (event == IMPLICIT_TASK && (int)arguments[0] != SCOPE_BEGIN && arguments[2]) {
		ompt_slots_release((ompt_data *)arguments[2]);
		// A worker's is a word of its thread, which libomp asserts to be 0 at its next use.
		*(ompt_data *)arguments[2] = 0;
	}
}

// omp_control_tool() gets the first tool's answer.
static word dispatch(int event, const word *arguments)
{
	// The runtime copies such words about, so each needs its block from the start.
	ompt_data *begun = begun_by(event, arguments);
	if (begun) {
		*begun = 0;
		ompt_slot(begun, 0);
	}
	word result = 0;
	bool answered = false;
	for (size_t tool = 0; tool < member_count; tool++) {
		callback *function = members[tool].callbacks[event];
		if (!function || !members[tool].running)
			continue;
		word a[MAX_ARGUMENTS];
		for (size_t i = 0; i < MAX_ARGUMENTS; i++)
			a[i] = data_arguments[event] & AT(i)
				       ? (word)ompt_slot((ompt_data *)arguments[i], tool)
				       : arguments[i];
		word answer =
			function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
		result = answered ? result : answer;
		answered = true;
	}
	release_ended(event, arguments);
	return result;
}

// clang-format off
#define EACH_EVENT(X) \
	X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) \
	X(17) X(18) X(19) X(20) X(21) X(22) X(23) X(24) X(25) X(26) X(27) X(28) X(29) X(30) X(31) \
	X(32) X(33) X(34) X(35) X(36) X(37)

#define DEFINE_CALLBACK(n) \
	static word callback_##n(word a, word b, word c, word d, word e, word f, word g, word h, \
				 word i, word j, word k) \
	{ \
		return dispatch(n, (word[]){ a, b, c, d, e, f, g, h, i, j, k }); \
	}
EACH_EVENT(DEFINE_CALLBACK)

#define LIST_CALLBACK(n) [n] = callback_##n,
static callback *const our_callbacks[EVENT_LIMIT] = { EACH_EVENT(LIST_CALLBACK) };
// clang-format on

// The "external monitoring interface" of devices has ids that the tool makes, and room for one.
static bool is_taken(size_t tool, int event)
{
	static _Atomic size_t owner; // Plus one.
	size_t found = 0;
	return event >= TARGET_EMI && event <= TARGET_MAP_EMI &&
	       !atomic_compare_exchange_strong(&owner, &found, tool + 1) && found != tool + 1;
}

static int set_callback(size_t tool, int event, callback *function)
{
	if (event < THREAD_BEGIN)
		return SET_ERROR;
	if (event >= EVENT_LIMIT || (function && is_taken(tool, event)))
		return SET_NEVER;
	members[tool].callbacks[event] = function;
	bool wanted = event <= IMPLICIT_TASK;
	FOR_EACH (member, members, member_count)
		wanted |= member->callbacks[event] != NULL;
	return runtime.set_callback(event, wanted ? our_callbacks[event] : NULL);
}

static int get_callback(size_t tool, int event, callback **ret)
{
	callback *function = event >= THREAD_BEGIN && event < EVENT_LIMIT
				     ? members[tool].callbacks[event]
				     : NULL;
	if (function)
		*ret = function;
	return function != NULL;
}

static int get_parallel_info(size_t tool, int level, ompt_data **parallel, int *size)
{
	ompt_data *shared = NULL;
	int result = runtime.get_parallel_info(level, &shared, size);
	if (parallel)
		*parallel = ompt_slot(shared, tool);
	return result;
}

static int get_task_info(size_t tool, int level, int *flags, ompt_data **task, void *frame,
			 ompt_data **parallel, int *thread)
{
	ompt_data *shared_task = NULL, *shared_parallel = NULL;
	int result =
		runtime.get_task_info(level, flags, &shared_task, frame, &shared_parallel, thread);
	if (task)
		*task = ompt_slot(shared_task, tool);
	if (parallel)
		*parallel = ompt_slot(shared_parallel, tool);
	return result;
}

// The runtime's own ompt_finalize_tool() would end OpenMP for the other tools too.
static void finalise_member(size_t tool)
{
	struct member *member = &members[tool];
	if (atomic_exchange(&member->running, false) && member->tool->finalise)
		member->tool->finalise(&member->tool->data);
}

// These entry points must know who calls them, so each tool has its own.
static const char *const own_names[] = {
	"ompt_set_callback",	  "ompt_get_callback",	"ompt_get_thread_data",
	"ompt_get_parallel_info", "ompt_get_task_info", "ompt_finalize_tool",
};

static void *look_up(const char *name, void *const *own)
{
	for (size_t i = 0; i < ARRAY_SIZE(own_names); i++)
		if (strcmp(name, own_names[i]) == 0)
			return own[i];
	return runtime.lookup(name);
}

// clang-format off
#define EACH_TOOL(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6)

#define DEFINE_LOOKUP(n) \
	static int set_##n(int event, callback *f) { return set_callback(n, event, f); } \
	static int get_##n(int event, callback **f) { return get_callback(n, event, f); } \
	static ompt_data *thread_##n(void) { return ompt_slot(runtime.get_thread_data(), n); } \
	static int parallel_##n(int level, ompt_data **parallel, int *size) \
	{ \
		return get_parallel_info(n, level, parallel, size); \
	} \
	static int task_##n(int level, int *flags, ompt_data **task, void *frame, \
			    ompt_data **parallel, int *thread) \
	{ \
		return get_task_info(n, level, flags, task, frame, parallel, thread); \
	} \
	static void finalise_##n(void) { finalise_member(n); } \
	static void *lookup_##n(const char *name) \
	{ \
		return look_up(name, (void *[]){ set_##n, get_##n, thread_##n, parallel_##n, \
						 task_##n, finalise_##n }); \
	}
EACH_TOOL(DEFINE_LOOKUP)

#define LIST_LOOKUP(n) lookup_##n,
static ompt_lookup *const lookups[OMPT_MAX_TOOLS] = { EACH_TOOL(LIST_LOOKUP) };
// clang-format on

static int initialise(ompt_lookup *lookup, int device, ompt_data *unused)
{
	runtime.lookup = lookup;
	runtime.set_callback = lookup("ompt_set_callback");
	runtime.get_thread_data = lookup("ompt_get_thread_data");
	runtime.get_parallel_info = lookup("ompt_get_parallel_info");
	runtime.get_task_info = lookup("ompt_get_task_info");
	for (int event = THREAD_BEGIN; event <= IMPLICIT_TASK; event++)
		runtime.set_callback(event, our_callbacks[event]);
	bool any = false;
	for (size_t i = 0; i < member_count; i++) {
		struct ompt_tool *tool = members[i].tool;
		members[i].running = tool->initialise(lookups[i], device, &tool->data);
		any |= members[i].running;
	}
	return any;
}

static void finalise(ompt_data *unused)
{
	for (size_t tool = member_count; tool--;)
		finalise_member(tool);
}

struct ompt_tool *ompt_multiplex(struct ompt_tool *const *tools, size_t count)
{
	static struct ompt_tool all = { initialise, finalise };
	if (!ompt_slots_init())
		return NULL;
	for (member_count = 0; member_count < count; member_count++)
		members[member_count].tool = tools[member_count];
	return &all;
}
