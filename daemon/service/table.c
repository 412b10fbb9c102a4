#include "daemon/service/table.h"

#include <string.h>

#include "daemon/service/method.h"
#include "libattach/base/tool_name.h"
#include "proto/macros.h"
#include "proto/varlink.h"

// clang-format off
#define PID { "pid", json_type_int, true }, { "birth", json_type_int, .counts = true }
#define ID { "id", json_type_int, true }
#define TIMEOUT { "timeout_ms", json_type_int }
#define SECCOMP { "assume_seccomp_ok", json_type_boolean, false, LATT_ASSUME_SECCOMP_OK }
#define PERSIST { "persist", json_type_boolean }
#define FOLLOW { "follow", json_type_boolean, false, LATT_FOLLOW }
#define LIMIT { "limit", json_type_int, .counts = true }
#define STREAM "id: ?int, pid: ?int, event: ?object, end: ?object"
#define QUESTION { "profiles", json_type_array, true }, { "base", json_type_array }, \
	{ "focus", json_type_string }, { "drop", json_type_string }, \
	{ "collapse", json_type_string }, { "value", json_type_string }, { "top", json_type_int }
#define VIEW "type: string, unit: string, total: int, truncated: int, lost: int, " \
	"duration_ns: ?int, types: []object, notes: []string, base_total: ?int, " \
	"entries: []object, entry_count: int, stacks: ?[]object, stack_count: ?int"

const struct method methods[] = {
	{ "Ps", "Lists the processes that meet all that is given, and where each belongs.", method_ps,
	  METHOD_OPENS, "targets: []object, failed: []object",
	  { TIMEOUT, { "pids", json_type_array, .holds = HOLDS_IDS }, { "name", json_type_string },
	    { "cgroup", json_type_string }, { "container", json_type_string },
	    { "job", json_type_string }, { "rank", json_type_string }, { "host", json_type_string },
	    { "tree", json_type_boolean, false, LATT_TREE }, { "brief", json_type_boolean } } },
	{ "Inspect", "Reads a process's libraries, threads, TLS, keys and tools.", method_inspect, 0,
	  "process: object, namespaces: ?[]object, threads: ?[]object, tls: ?object, keys: ?[]object, "
	  "memory: ?object, "
	  "runtimes: ?[]object, gpu: ?object, tools: ?[]object, conflicts: ?[]object, "
	  "incomplete: []object",
	  { PID, TIMEOUT, { "only", json_type_array } } },
	{ "Stacks", "Unwinds a process's threads, and finds what they wait for.", method_stacks, 0,
	  "pid: int, threads: []object, deadlocks: []object, hold_ns: int, incomplete: []object, "
	  "stuck_queues: ?[]object",
	  { PID, TIMEOUT, { "thread", json_type_int },
	    { "consistent", json_type_boolean, false, LATT_STACKS_CONSISTENT },
	    { "no_stop", json_type_boolean, false, LATT_STACKS_NO_STOP },
	    { "brief", json_type_boolean, false, LATT_STACKS_BRIEF } } },
	{ "Print", "Evaluates a C expression over a process's variables.", method_print, 0,
	  "pid: int, type: ?string, address: ?string, size: ?int, value: ?object, text: ?string, "
	  "bytes: ?string, place: ?object, library: ?string, namespace: ?int, threads: ?[]object, "
	  "completions: ?[]string, incomplete: []object",
	  { PID, TIMEOUT, { "expression", json_type_string, true }, { "thread", json_type_int },
	    { "dump", json_type_int }, { "where", json_type_boolean, false, LATT_PRINT_WHERE },
	    { "hex", json_type_boolean, false, LATT_PRINT_HEX },
	    { "all", json_type_boolean, false, LATT_PRINT_ALL },
	    { "complete", json_type_boolean, false, LATT_PRINT_COMPLETE } } },
	{ "Bindings", "Finds where a library's imports point.", method_bindings, 0,
	  "pid: int, libraries: []object, incomplete: []object",
	  { PID, TIMEOUT, { "library", json_type_string } } },
	{ "Probes", "Lists a process's SDT probe points.", method_probes, 0,
	  "pid: int, probes: []object, incomplete: []object",
	  { PID, TIMEOUT, { "library", json_type_string } } },
	{ "Watch", "Follows a process's libraries and threads from the kernel.", method_watch,
	  METHOD_STREAMS | METHOD_SHARED, STREAM,
	  { PID, TIMEOUT, PERSIST, { "events", json_type_array }, { "via", json_type_string },
	    { "tree", json_type_boolean, false, LATT_TREE } } },
	{ "Attach", "Starts tools in a process, or reads on from kept ones.", method_attach,
	  METHOD_STREAMS | METHOD_LOADS, STREAM ", tools: ?[]string, kept: ?bool",
	  { PID, TIMEOUT, SECCOMP, PERSIST, { "tools", json_type_array, .holds = HOLDS_TOOLS },
	    { "keep", json_type_boolean, false, LATT_KEEP },
	    { "isolate", json_type_boolean, false, LATT_ISOLATE },
	    FOLLOW,
	    { "exact", json_type_boolean, false, LATT_EXACT } } },
	{ "Profile", "Samples a process's stacks, and streams pieces of the profile.", method_profile,
	  METHOD_STREAMS | METHOD_LOADS, STREAM,
	  { PID, TIMEOUT, { "frequency", json_type_int }, { "via", json_type_string },
	    { "wall", json_type_boolean }, { "calls", json_type_string }, SECCOMP, FOLLOW } },
	{ "Heap", "Counts allocations by stack, and streams likewise.", method_heap,
	  METHOD_STREAMS | METHOD_LOADS, STREAM,
	  { PID, TIMEOUT, SECCOMP, FOLLOW, LIMIT, { "sample", json_type_int },
	    { "every_ms", json_type_int }, { "keep", json_type_boolean, false, LATT_KEEP },
	    { "snapshot", json_type_boolean, false, LATT_TALLY_SNAPSHOT } } },
	{ "Io", "Counts time and bytes by file and stack, and streams likewise.", method_io,
	  METHOD_STREAMS | METHOD_LOADS, STREAM, { PID, TIMEOUT, SECCOMP, FOLLOW, LIMIT } },
	{ "Locks", "Counts waiting by lock and stack, and streams likewise.", method_locks,
	  METHOD_STREAMS | METHOD_LOADS, STREAM, { PID, TIMEOUT, SECCOMP, FOLLOW, LIMIT } },
	{ "Flat", "Ranks the functions of profiles, each a file in base64.", method_flat, METHOD_OPENS,
	  VIEW, { QUESTION } },
	{ "Callers", "Ranks those that call the functions that match.", method_callers, METHOD_OPENS,
	  VIEW ", chosen: object", { QUESTION, { "function", json_type_string, true } } },
	{ "Callees", "Ranks those that the functions that match call.", method_callees, METHOD_OPENS,
	  VIEW ", chosen: object", { QUESTION, { "function", json_type_string, true } } },
	{ "Detach", "Finishes one tool, or all; with `kept`, only such as were kept.", method_detach, 0,
	  "pid: int, detached: int",
	  { PID, TIMEOUT, { "tool", json_type_string },
	    { "kept", json_type_boolean, false, LATT_KEEP } } },
	{ "Load", "Loads a plain library into a process.", method_load, METHOD_LOADS,
	  "pid: int, path: string, bias: string, hold_ns: int, by_memfd: bool, already_loaded: bool",
	  { PID, TIMEOUT, SECCOMP, { "path", json_type_string, true, .holds = HOLDS_PATHS } } },
	{ "Doctor", "Finds what would work on a process, and what would fix the rest.", method_doctor,
	  METHOD_OPENS, "pid: ?int, checks: []object, verbs: []object",
	  { PID, TIMEOUT, { "typical", json_type_boolean, false, LATT_DOCTOR_TYPICAL } } },
	{ "List", "Lists the caller's attachments and watches.", NULL, 0, "streams: []object" },
	{ "Subscribe", "Streams events from after `since`, or from a fresh replay.", NULL, 0,
	  STREAM ", subscription: ?int, fresh: ?bool",
	  { ID, { "since", json_type_int, .counts = true } } },
	{ "End", "Ends an attachment or a watch, or just one subscription to it.", NULL, 0,
	  "id: int, pid: int", { ID, { "subscription", json_type_int, .counts = true } } },
};
// clang-format on

const size_t method_count = ARRAY_SIZE(methods);

const struct method *method_find(const char *name)
{
	FOR_EACH (method, methods, method_count)
		if (strcmp(method->name, name) == 0)
			return method;
	return NULL;
}

static bool is_id(struct json_object *value)
{
	int64_t number = json_object_get_int64(value);
	return json_object_is_type(value, json_type_int) && number > 0 && number <= INT32_MAX;
}

static bool is_valid(struct json_object *value, const struct parameter *parameter)
{
	if (!json_object_is_type(value, parameter->type))
		return false;
	FOR_EACH_JSON (item, value)
		if (!(parameter->holds == HOLDS_IDS ? is_id : json_is_text)(item))
			return false;
	if (parameter->type != json_type_int)
		return parameter->type != json_type_string || json_is_text(value);
	return parameter->counts ? json_object_get_int64(value) >= 0 : is_id(value);
}

static const char *type_name(const struct parameter *parameter)
{
	enum json_type type = parameter->type;
	if (parameter->holds == HOLDS_IDS)
		return "[]int";
	return type == json_type_array	   ? "[]string"
	       : type == json_type_boolean ? "bool"
					   : json_type_to_name(type);
}

static struct json_object *invalid(const char *name, struct json_object *failure)
{
	json_add(failure, "parameter", json_text(name));
	return failure;
}

struct json_object *method_check(const struct method *method, struct json_object *request)
{
	const struct parameter *each;
	for (each = method->parameters; each->name; each++) {
		struct json_object *value = json_member(request, each->name);
		if (value ? !is_valid(value, each) : each->required)
			return invalid(each->name,
				       reply_failure(LATT_ERROR_INVALID,
						     "%s needs a valid %s for '%s'", method->name,
						     type_name(each), each->name));
	}
	json_object_object_foreach (request, key, unused) {
		(void)unused;
		for (each = method->parameters; each->name && strcmp(each->name, key) != 0;)
			each++;
		if (!each->name)
			return invalid(key,
				       reply_failure(LATT_ERROR_INVALID,
						     "%s takes no parameter '%.64s'; leave it out",
						     method->name, key));
	}
	return NULL;
}

bool method_streams_to_caller(const struct method *method, struct json_object *request)
{
	return strcmp(method->name, "Subscribe") == 0 ||
	       (method->traits & METHOD_STREAMS && !json_member_int(request, "keep") &&
		!json_member_int(request, "persist"));
}

static bool is_relative_path(struct json_object *value, const struct parameter *parameter)
{
	const char *text = json_is_text(value) ? json_object_get_string(value) : "";
	if (!parameter->holds || !*text || *text == '/')
		return false;
	return parameter->holds == HOLDS_PATHS || memchr(text, '/', tool_location_length(text));
}

struct json_object *method_find_relative_path(const struct method *method,
					      struct json_object *request)
{
	for (const struct parameter *each = method->parameters; each->name; each++) {
		struct json_object *value = json_member(request, each->name);
		if (is_relative_path(value, each))
			return value;
		FOR_EACH_JSON (item, value)
			if (is_relative_path(item, each))
				return item;
	}
	return NULL;
}

static void describe(FILE *stream, const struct method *method)
{
	fprintf(stream, "\n# %s\nmethod %s(", method->summary, method->name);
	for (const struct parameter *each = method->parameters; each->name; each++)
		fprintf(stream, "%s%s: %s%s", each == method->parameters ? "" : ", ", each->name,
			each->required ? "" : "?", type_name(each));
	fprintf(stream, ") -> (%s)\n", method->returns);
}

char *method_describe_all(void)
{
	char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	if (!stream)
		return NULL;
	fputs("# Look into running processes, and run tools in them.\n"
	      "# A stream is a first reply, one with an `event` for each, and one with the `end`.\n"
	      "interface " VARLINK_INTERFACE "\n",
	      stream);
	FOR_EACH (method, methods, method_count)
		describe(stream, method);
	fputc('\n', stream);
	for (enum latt_error_code code = LATT_ERROR_SYSTEM; code <= LATT_ERROR_NOT_FOUND; code++)
		fprintf(stream, "error %s(message: string%s)\n", reply_error_name(code),
			code == LATT_ERROR_INVALID ? ", parameter: ?string" : "");
	fputs("error " SERVICE_OVER_QUOTA "(message: string)\n"
	      "error " SERVICE_BAD_MESSAGE "(message: string)\n",
	      stream);
	fclose(stream);
	return text;
}
