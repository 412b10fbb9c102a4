// `inspect`: the whole picture of a process.
#include <string.h>

#include "cli/views/table.h"
#include "cli/views/views.h"

#define BUILD_ID_DIGITS 12
// In a long list, a run of libraries from one directory shows only its first few.
#define RUN_SHOWN 4

static void print_member(FILE *stream, const char *label, struct json_object *object,
			 const char *key)
{
	const char *text = json_member_text(object, key);
	fputs(label, stream);
	print_escaped(stream, text ? text : "unknown");
}

static void print_process(FILE *stream, struct json_object *process)
{
	print_member(stream, "process ", process, "pid");
	print_member(stream, ": ", process, "exe");
	print_member(stream, "\nlibc: ", process, "libc");
	print_member(stream, "    phase: ", process, "phase");
	print_known(stream, "    pinned to CPU ", process, "core", "");
	fputc('\n', stream);
}

// What sets a library apart, or NULL. The vDSO has no constructors to start.
static const char *note_on(struct json_object *library)
{
	const char *state = json_member_text(library, "state");
	const char *path = json_member_text(library, "path");
	if (state && strcmp(state, "constructors_started") != 0 && (!path || strchr(path, '/')))
		return state;
	return json_member_int(library, "ours") ? "ours" : NULL;
}

static void add_library(struct table *table, struct json_object *library, bool all)
{
	const char *build_id = json_member_text(library, "build_id");
	const char *path = json_member_text(library, "path");
	table_add_member(table, library, "bias");
	if (build_id && !all)
		table_add_format(table, "%.*s", BUILD_ID_DIGITS, build_id);
	else
		table_add(table, build_id);
	table_add_member(table, library, "tls_module");
	table_add(table, note_on(library));
	table_add(table, path && !*path ? "(no name)" : path);
}

// With its last slash. 0 if it has none, or is not to be folded away.
static int directory_length(struct json_object *library)
{
	const char *path = json_member_text(library, "path");
	const char *slash = path && !note_on(library) ? strrchr(path, '/') : NULL;
	return slash ? (int)(slash - path) + 1 : 0;
}

static size_t run_length(struct json_object *libraries, size_t start)
{
	struct json_object *first = json_object_array_get_idx(libraries, start);
	int length = directory_length(first);
	size_t end = start + 1;
	for (; length && end < json_count(libraries); end++) {
		struct json_object *next = json_object_array_get_idx(libraries, end);
		if (directory_length(next) != length ||
		    strncmp(json_member_text(first, "path"), json_member_text(next, "path"),
			    (size_t)length) != 0)
			break;
	}
	return end - start;
}

static void print_namespace(FILE *stream, struct json_object *space, bool all)
{
	struct json_object *libraries = json_member(space, "libraries");
	size_t count = json_count(libraries);
	fprintf(stream, "\nnamespace %ld: %ld %s, in load order\n", json_member_int(space, "id"),
		COUNTED(count, "library", "libraries"));
	struct table table = TABLE("BIAS", "BUILD ID", "TLS", "NOTE", "PATH");
	for (size_t at = 0, run; at < count; at += run) {
		run = count > view_row_limit(all) ? run_length(libraries, at) : 1;
		size_t shown = run > RUN_SHOWN + 1 ? RUN_SHOWN : run;
		for (size_t i = 0; i < shown; i++)
			add_library(&table, json_object_array_get_idx(libraries, at + i), all);
		if (shown == run)
			continue;
		struct json_object *first = json_object_array_get_idx(libraries, at);
		table_add(&table, "...");
		for (int column = 0; column < 3; column++)
			table_add(&table, NULL);
		table_add_format(&table, "%zu more in %.*s (--all lists them)", run - shown,
				 directory_length(first), json_member_text(first, "path"));
	}
	table_finish(&table, stream, view_row_limit(all));
}

static void print_tls(FILE *stream, struct json_object *tls, bool all)
{
	struct json_object *modules = json_member(tls, "modules");
	fprintf(stream, "\nTLS: %ld %s", COUNTED(json_count(modules), "module", "modules"));
	if (json_member(tls, "spare_static"))
		fprintf(stream, ", %ld bytes of static TLS to spare",
			json_member_int(tls, "spare_static"));
	fputc('\n', stream);
	struct table table = TABLE("MODULE", "SIZE", "KIND", "NAMESPACE", "LIBRARY");
	size_t dynamic = 0,
	       shown = json_count(modules) > view_row_limit(all) ? RUN_SHOWN : SIZE_MAX;
	FOR_EACH_JSON (module, modules) {
		if (!json_member_int(module, "static") && ++dynamic > shown)
			continue;
		table_add_member(&table, module, "module");
		table_add_member(&table, module, "size");
		table_add(&table, json_member_int(module, "static") ? "static" : "dynamic");
		table_add_member(&table, module, "namespace");
		table_add_member(&table, module, "library");
	}
	table_finish(&table, stream, view_row_limit(all));
	if (dynamic > shown)
		fprintf(stream, "  ... and %zu more dynamic; --all lists them\n", dynamic - shown);
}

static void print_keys(FILE *stream, struct json_object *keys, bool all)
{
	fprintf(stream, "\npthread keys: %zu\n", json_count(keys));
	struct table table = TABLE("KEY", "NAMESPACE", "DESTRUCTOR");
	FOR_EACH_JSON (key, keys) {
		table_add_member(&table, key, "key");
		table_add_member(&table, key, "namespace");
		table_add_function(&table, key, "destructor");
	}
	table_finish(&table, stream, view_row_limit(all));
}

static void print_runtimes(FILE *stream, struct json_object *runtimes, bool all)
{
	if (!json_count(runtimes)) {
		fputs("\nruntimes: none\n", stream);
		return;
	}
	fprintf(stream, "\nruntimes: %zu\n", json_count(runtimes));
	struct table table = TABLE("NAME", "IMPLEMENTATION", "VERSION", "STATE", "RANK", "LIBRARY");
	FOR_EACH_JSON (runtime, runtimes) {
		table_add_member(&table, runtime, "name");
		table_add_member(&table, runtime, "implementation");
		table_add_member(&table, runtime, "version");
		table_add_member(&table, runtime, "state");
		if (json_member(runtime, "rank"))
			table_add_format(&table, "%ld of %ld", json_member_int(runtime, "rank"),
					 json_member_int(runtime, "size"));
		else
			table_add(&table, NULL);
		table_add_member(&table, runtime, "library");
	}
	table_finish(&table, stream, view_row_limit(all));
}

static void print_tools(FILE *stream, struct json_object *tools)
{
	fputs(json_count(tools) ? "\ntools:" : "\ntools: none", stream);
	FOR_EACH_JSON (tool, tools) {
		print_member(stream, " ", tool, "name");
		fputs(json_member_int(tool, "kept") ? " (kept)" : "", stream);
	}
	fputc('\n', stream);
}

static void view(FILE *stream, struct json_object *reply, const struct command *command)
{
	bool all = command->given & OPTION_ALL;
	print_process(stream, json_member(reply, "process"));
	FOR_EACH_JSON (space, json_member(reply, "namespaces"))
		print_namespace(stream, space, all);
	if (json_member(reply, "threads"))
		view_threads(stream, json_member(reply, "threads"), all);
	if (json_member(reply, "tls"))
		print_tls(stream, json_member(reply, "tls"), all);
	if (json_member(reply, "keys"))
		print_keys(stream, json_member(reply, "keys"), all);
	if (json_member(reply, "runtimes"))
		print_runtimes(stream, json_member(reply, "runtimes"), all);
	if (json_member(reply, "memory"))
		view_memory(stream, json_member(reply, "memory"), all);
	if (json_member(reply, "gpu"))
		view_gpu(stream, json_member(reply, "gpu"), all, !json_member(reply, "threads"));
	if (json_member(reply, "tools"))
		print_tools(stream, json_member(reply, "tools"));
	FOR_EACH_JSON (conflict, json_member(reply, "conflicts"))
		print_known(stream, conflict_index ? "  " : "\nconflicts:\n  ", conflict, "detail",
			    "\n");
	view_gaps(stream, reply);
}

static const struct option_spec options[] = {
	{ "only", "PART,...", "just: namespaces, threads, tls, keys, memory,\nruntimes, gpu, tools",
	  option_add_each },
	{ 0 },
};

VERB(inspect) = {
	.name = "inspect",
	.place = 20,
	.method = "Inspect",
	.usage = "PID",
	.summary = "Show libraries, threads, TLS, memory and tools, with no stop",
	.examples = "  lateattach inspect 4242\n"
		    "  lateattach inspect 4242 --only threads,tls --all\n"
		    "  lateattach inspect 4242 --json | jq '.threads[].name'\n",
	.options = OPTIONS_PROCESS | OPTION_ALL,
	.own_options = options,
	.print_text = view,
	.print_many = view_merged,
};
