// The `gpu` part of `inspect`.
#include "cli/views/table.h"
#include "cli/views/views.h"

#define ROWS_SHOWN 8 // Of kernels, and of allocations.

static void print_agents(FILE *stream, struct json_object *agents, size_t limit)
{
	fprintf(stream, "\nGPUs: %zu\n", json_count(agents));
	struct table table = TABLE("NODE", "NAME", "DEVICE", "COMPUTE UNITS", "MEMORY");
	FOR_EACH_JSON (agent, agents) {
		table_add_member(&table, agent, "node");
		table_add_member(&table, agent, "name");
		table_add_member(&table, agent, "device");
		table_add_member(&table, agent, "compute_units");
		if (json_member(agent, "memory_bytes"))
			table_add_format(&table, "%ld MiB",
					 json_member_int(agent, "memory_bytes") >> 20);
		else
			table_add(&table, NULL);
	}
	table_finish(&table, stream, limit);
}

static void print_queues(FILE *stream, struct json_object *queues, size_t limit)
{
	fprintf(stream, "\nGPU queues: %zu\n", json_count(queues));
	struct table table =
		TABLE("QUEUE", "NODE", "SIZE", "READ", "WRITE", "NEXT", "OLDEST UNFINISHED KERNEL");
	FOR_EACH_JSON (queue, queues) {
		struct json_object *oldest = json_member(queue, "oldest_kernel");
		table_add_member(&table, queue, "handle");
		table_add_member(&table, queue, "node");
		table_add_member(&table, queue, "size");
		table_add_member(&table, queue, "read_index");
		table_add_member(&table, queue, "write_index");
		table_add_member(&table, queue, "next");
		if (oldest)
			table_add_member(&table, oldest,
					 json_member(oldest, "name") ? "name" : "address");
		else
			table_add(&table, NULL);
	}
	table_finish(&table, stream, limit);
}

static void print_code_object(FILE *stream, struct json_object *code, bool all)
{
	struct json_object *kernels = json_member(code, "kernels");
	print_known(stream, "\nGPU code at ", code, "address", ": ");
	print_escaped(stream, json_member_text(code, "uri"));
	fputc('\n', stream);
	struct table table = TABLE("ADDRESS", "KERNEL");
	FOR_EACH_JSON (kernel, kernels) {
		table_add_member(&table, kernel, "address");
		table_add_member(&table, kernel, "name");
	}
	table_finish(&table, stream, all ? SIZE_MAX : ROWS_SHOWN);
}

static void print_allocations(FILE *stream, struct json_object *allocations, bool all)
{
	fprintf(stream, "\nGPU runtime's allocations: %zu\n", json_count(allocations));
	struct table table = TABLE("ADDRESS", "NODE", "BYTES");
	FOR_EACH_JSON (allocation, allocations) {
		table_add_member(&table, allocation, "address");
		table_add_member(&table, allocation, "node");
		table_add_member(&table, allocation, "size");
	}
	table_finish(&table, stream, all ? SIZE_MAX : ROWS_SHOWN);
}

static void print_usage(FILE *stream, struct json_object *usage, size_t limit)
{
	fputs("\nGPU use, by the driver's account:\n", stream);
	struct table table = TABLE("DRIVER", "DEVICE", "CLIENT", "OF", "MEASURE", "VALUE", "UNIT");
	static const char *const keys[] = { "driver",  "device", "client", "of",
					    "measure", "value",	 "unit",   NULL };
	FOR_EACH_JSON (row, usage)
		for (const char *const *key = keys; *key; key++)
			table_add_member(&table, row, *key);
	table_finish(&table, stream, limit);
}

void view_gpu(FILE *stream, struct json_object *gpu, bool all, bool alone)
{
	struct json_object *agents = json_member(gpu, "agents"),
			   *queues = json_member(gpu, "queues");
	struct json_object *usage = json_member(gpu, "usage");
	size_t limit = view_row_limit(all), shown = 0;
	if (json_count(agents))
		print_agents(stream, agents, limit);
	else if (alone && !json_count(queues) && !json_count(usage))
		fputs("\ngpu: none\n", stream);
	if (json_count(queues))
		print_queues(stream, queues, limit);
	FOR_EACH_JSON (code, json_member(gpu, "code_objects"))
		if (shown++ < limit)
			print_code_object(stream, code, all);
	if (shown > limit)
		fprintf(stream, "\n... and %zu more code objects; --all lists them\n",
			shown - limit);
	if (json_count(json_member(gpu, "allocations")))
		print_allocations(stream, json_member(gpu, "allocations"), all);
	if (json_count(usage))
		print_usage(stream, usage, limit);
}
