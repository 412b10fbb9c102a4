#include "cli/verbs.h"

#include <string.h>

#include "cli/doctor.h"
#include "cli/many/many.h"
#include "cli/record/record.h"
#include "cli/record/snapshots.h"
#include "cli/report/report.h"
#include "cli/shell/shell.h"
#include "cli/views/views.h"
#include "proto/macros.h"

#define OPTIONS_TALLY                                                                     \
	(OPTION_LABEL | OPTIONS_PROCESS | OPTION_COMMAND | OPTION_YES | OPTION_DURATION | \
	 OPTION_LIMIT | OPTION_PROFILES | OPTION_VALUE | OPTION_ALL | OPTION_ASSUME_SECCOMP_OK)

static const struct verb verbs[] = {
	{
		.name = "ps",
		.method = "Ps",
		.usage = "[PID]",
		.summary = "List what can be attached to, with jobs, ranks, runtimes and tools",
		.examples = "  lateattach ps --name shop\n"
			    "  lateattach ps 4242 --tree\n"
			    "  lateattach ps --cgroup shop.service --json | jq '.targets[].pid'\n",
		.options = OPTIONS_PROCESS,
		.pid_is_optional = true,
		.act = many_list,
		.print_many = view_ps,
	},
	{
		.name = "inspect",
		.method = "Inspect",
		.usage = "PID",
		.summary = "Show libraries, threads, TLS, memory and tools, with no stop",
		.examples = "  lateattach inspect 4242\n"
			    "  lateattach inspect 4242 --only threads,tls --all\n"
			    "  lateattach inspect 4242 --json | jq '.threads[].name'\n",
		.options = OPTIONS_PROCESS | OPTION_ONLY | OPTION_ALL,
		.print_text = view_inspect,
		.print_many = view_merged,
	},
	{
		.name = "stacks",
		.method = "Stacks",
		.usage = "PID",
		.summary = "Show each thread's stack, what it waits for, and deadlocks",
		.examples = "  lateattach stacks 4242\n"
			    "  lateattach stacks 4242 --thread 4250\n"
			    "  lateattach stacks 4242 --no-stop --json | jq '.deadlocks'\n",
		.options = OPTIONS_PROCESS | OPTION_THREAD | OPTION_CONSISTENT | OPTION_NO_STOP |
			   OPTION_ALL,
		.print_text = view_stacks,
		.print_many = view_merged,
	},
	{
		.name = "print",
		.method = "Print",
		.usage = "PID EXPR",
		.summary = "Show a variable, memory, or what an address is, with no stop",
		.examples = "  lateattach print 4242 'orders[3]->customer.name'\n"
			    "  lateattach print 4242 errno --thread 4250\n"
			    "  lateattach print 4242 '(int)libshop.so::count' --json\n"
			    "  lateattach print 4242 '&table' --dump 64\n"
			    "  lateattach print 4242 0x7f3c1a2b4e10 --where\n",
		.options = OPTIONS_PROCESS | OPTION_THREAD | OPTION_HEX | OPTION_UNCUT |
			   OPTION_DUMP | OPTION_WHERE,
		.operand = "expression",
		.required_operand = "an expression",
		.print_text = view_print,
	},
	{
		.name = "shell",
		.usage = "PID",
		.summary = "Ask in gdb's words (bt, p, x, info threads), while it runs on",
		.examples = "  lateattach shell 4242\n"
			    "  lateattach shell 4242 --json  # a reply for each line of input\n",
		.options = OPTIONS_PROCESS,
		.converse = shell_run,
	},
	{
		.name = "bindings",
		.method = "Bindings",
		.usage = "PID [LIBRARY]",
		.summary = "Show where each import points, and who interposes it",
		.examples = "  lateattach bindings 4242\n"
			    "  lateattach bindings 4242 libssl | grep malloc\n",
		.options = OPTIONS_PROCESS | OPTION_ALL,
		.operand = "library",
		.print_text = view_bindings,
	},
	{
		.name = "probes",
		.method = "Probes",
		.usage = "PID [LIBRARY]",
		.summary = "List the SDT probe points",
		.examples = "  lateattach probes 4242\n"
			    "  lateattach probes 4242 libstdc++\n",
		.options = OPTIONS_PROCESS,
		.operand = "library",
		.print_text = view_probes,
	},
	{
		.name = "watch",
		.method = "Watch",
		.usage = "PID",
		.summary = "Follow libraries and threads from the kernel, with nothing loaded",
		.examples = "  lateattach watch 4242\n"
			    "  lateattach watch 4242 --events library -d 1m -o loads.jsonl\n"
			    "  lateattach watch 4242 --tree --events process\n",
		.options = OPTION_LABEL | OPTIONS_PROCESS | OPTION_EVENTS | OPTION_VIA |
			   OPTION_DURATION | OPTION_PERSIST | OPTION_TRACES,
		.print_text = view_persisted,
	},
	{
		.name = "attach",
		.method = "Attach",
		.usage = "PID --tool TOOL...",
		.summary = "Start tools, replay what they missed, and stream until Ctrl-C",
		.examples =
			"  lateattach attach 4242 --tool events\n"
			"  lateattach attach 4242 --tool events:only=thread -d 10s -o run.jsonl\n"
			"  lateattach attach 4242 --tool ./mine.so --keep\n"
			"  lateattach attach 4242 --tool ./needs-newer-libs.so --isolate\n"
			"  lateattach attach 4242        # read on from tools that were kept\n",
		.options = OPTION_LABEL | OPTIONS_PROCESS | OPTION_YES | OPTION_WAIT | OPTION_TOOL |
			   OPTION_DURATION | OPTION_KEEP | OPTION_PERSIST | OPTION_EXACT |
			   OPTION_ISOLATE | OPTION_FOLLOW | OPTION_ASSUME_SECCOMP_OK |
			   OPTION_TRACES,
		.print_text = view_kept,
	},
	{
		.name = "run",
		.method = "Attach",
		.usage = "--tool TOOL... -- CMD [ARGUMENT...]",
		.summary = "Start a command with tools, from before its first constructor",
		.examples =
			"  lateattach run --tool events -- ls -l\n"
			"  lateattach run --tool events --follow -o run.jsonl -- sh -c 'ls; ls'\n",
		.options = OPTION_LABEL | OPTION_COMMAND | OPTION_TOOL | OPTION_DURATION |
			   OPTION_EXACT | OPTION_ISOLATE | OPTION_FOLLOW |
			   OPTION_ASSUME_SECCOMP_OK | OPTION_TIMEOUT | OPTION_TRACES,
	},
	{
		.name = "trace",
		.method = "Attach",
		.usage = "PID",
		.summary = "Record calls and GPU work; or those of a command, after --",
		.examples = "  lateattach trace 4242 --calls 'MPI_*' -d 10s\n"
			    "  lateattach trace 4242 --gpu -o run.pftrace\n"
			    "  lateattach trace --calls 'malloc,free' -- ls -l\n",
		.options = OPTION_LABEL | OPTIONS_PROCESS | OPTION_COMMAND | OPTION_YES |
			   OPTION_CALLS | OPTION_GPU | OPTION_WAIT | OPTION_TOOL | OPTION_DURATION |
			   OPTION_EXACT | OPTION_FOLLOW | OPTION_ASSUME_SECCOMP_OK | OPTION_TRACES |
			   OPTION_TRACEPOINT,
	},
	{
		.name = "profile",
		.method = "Profile",
		.usage = "PID",
		.summary = "Find where the time goes; or that of a command, after --",
		.examples = "  lateattach profile 4242 -d 10s\n"
			    "  lateattach profile 4242 --tree -o cpu.pb.gz\n"
			    "  lateattach profile 4242 --wall -d 1m -o waits.html\n"
			    "  lateattach profile 4242 --calls 'MPI_*'\n"
			    "  lateattach profile -o ls.folded -- ls -l\n",
		.options = OPTION_LABEL | OPTIONS_PROCESS | OPTION_COMMAND | OPTION_YES |
			   OPTION_DURATION | OPTION_WALL | OPTION_FREQUENCY | OPTION_SAMPLER |
			   OPTION_FUNCTIONS | OPTION_PROFILES | OPTION_VALUE | OPTION_ALL |
			   OPTION_ASSUME_SECCOMP_OK,
		.act = record_run,
	},
	{
		.name = "heap",
		.method = "Heap",
		.usage = "PID",
		.summary = "Find what allocates, and what leaks; also in a command, after --",
		.examples = "  lateattach heap 4242 -d 10s\n"
			    "  lateattach heap 4242 --keep --sample 512K\n"
			    "  lateattach heap 4242 --snapshot -o morning.html\n"
			    "  lateattach heap 4242 --every 10m -o night.pb.gz\n"
			    "  lateattach heap --value alloc_space -- ls -l\n",
		.options = OPTIONS_TALLY | OPTION_SAMPLE | OPTION_KEEP | OPTION_SNAPSHOT |
			   OPTION_EVERY,
		.act = snapshots_run,
		.print_text = view_heap_kept,
	},
	{
		.name = "io",
		.method = "Io",
		.usage = "PID",
		.summary = "Find time and bytes by file; also in a command, after --",
		.examples = "  lateattach io 4242 -d 10s\n"
			    "  lateattach io 4242 --value written -o writes.html\n",
		.options = OPTIONS_TALLY,
		.act = record_run,
	},
	{
		.name = "locks",
		.method = "Locks",
		.usage = "PID",
		.summary = "Find which locks threads wait for; also in a command, after --",
		.examples = "  lateattach locks 4242 -d 10s\n"
			    "  lateattach locks 4242 --tree -o waits.html\n",
		.options = OPTIONS_TALLY,
		.act = record_run,
	},
	{
		.name = "report",
		.usage = "FILE...",
		.summary = "Sum up, merge or convert what was recorded",
		.examples = "  lateattach report rank*.pb.gz -o all.html\n"
			    "  lateattach report cpu.pb.gz --callers '^malloc$'\n"
			    "  lateattach report new.pb.gz --diff old.pb.gz --fail-above 5\n"
			    "  lateattach report stacks-after.json --diff stacks-before.json\n"
			    "  lateattach report task*.pb.gz --by task\n"
			    "  lateattach report rank0.ctf rank1.ctf -o all.pftrace\n",
		.options = OPTION_BY | OPTION_PROFILES | OPTIONS_FOR_PROFILES | OPTION_FILES |
			   OPTION_ALL | OPTION_TRACES,
		.required_operand = "a file",
		.act = report_run,
	},
	{
		.name = "detach",
		.method = "Detach",
		.usage = "PID [TOOL]",
		.summary = "Finish one tool, or all",
		.examples = "  lateattach detach 4242\n"
			    "  lateattach detach 4242 events\n",
		.options = OPTIONS_PROCESS,
		.operand = "tool",
		.print_text = view_detach,
	},
	{
		.name = "load",
		.method = "Load",
		.usage = "PID LIB.so",
		.summary = "Load a plain library, and wait for its constructors",
		.examples = "  lateattach load 4242 ./libfix.so\n",
		.options = OPTIONS_PROCESS | OPTION_YES | OPTION_ASSUME_SECCOMP_OK,
		.operand = "path",
		.required_operand = "a library",
		.print_text = view_load,
	},
	{
		.name = "doctor",
		.method = "Doctor",
		.usage = "[PID]",
		.summary = "Say what works here or on that process, and how to fix the rest",
		.examples = "  lateattach doctor\n"
			    "  lateattach doctor 4242\n"
			    "  lateattach doctor 4242 --daemon\n",
		.options = OPTIONS_PROCESS,
		.pid_is_optional = true,
		.ask = doctor_ask,
		.print_text = view_doctor,
	},
	{
		.name = "list",
		.method = "List",
		.usage = "",
		.summary = "Show the attachments and watches that the daemon holds for you",
		.examples = "  lateattach list\n"
			    "  lateattach list --json | jq '.streams[].id'\n",
		.print_text = view_list,
	},
	{
		.name = "subscribe",
		.method = "Subscribe",
		.usage = "ID",
		.summary = "Stream the events of one of those, and leave it running",
		.examples = "  lateattach subscribe 7\n"
			    "  lateattach subscribe 7 --since 120 -d 1s -o rest.jsonl\n",
		.options = OPTION_SINCE | OPTION_DURATION | OPTION_TRACES,
		.takes_id = true,
	},
	{
		.name = "end",
		.method = "End",
		.usage = "ID",
		.summary = "End one of those",
		.examples = "  lateattach end 7\n",
		.takes_id = true,
		.print_text = view_ended,
	},
};

void verbs_print_help(FILE *stream)
{
	fputs("Usage: lateattach COMMAND [PID] [OPTION...]\n\n"
	      "Look into a running process, and run tools in it as if they had been there\n"
	      "from its start.\n\nCommands:\n",
	      stream);
	FOR_EACH (verb, verbs, ARRAY_SIZE(verbs))
		fprintf(stream, "  %-11s%s\n", verb->name, verb->summary);
	fputs("\nExamples:\n", stream);
	FOR_EACH (verb, verbs, ARRAY_SIZE(verbs))
		fprintf(stream, "%.*s\n", (int)strcspn(verb->examples, "\n"), verb->examples);
	fputs("\n`lateattach COMMAND --help` lists its options; `--version` gives the version.\n"
	      "For PID, give one or several; or --name, --cgroup, --container or --job.\n"
	      "Exit status: 0 done, 1 failed, 2 wrong usage, 3 some processes failed;\n"
	      "after --, the command's own.\n",
	      stream);
}

const struct verb *verbs_find(const char *name)
{
	FOR_EACH (verb, verbs, ARRAY_SIZE(verbs))
		if (strcmp(verb->name, name) == 0)
			return verb;
	return NULL;
}
