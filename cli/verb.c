#include "cli/verb.h"

#include <string.h>

#include "proto/macros.h"

// The linker gathers what VERB() defines.
extern const struct verb *const verbs[] __asm__("__start_verbs");
extern const struct verb *const verbs_end[] __asm__("__stop_verbs");

const struct verb *verb_find(const char *name)
{
	for (const struct verb *const *each = verbs; each < verbs_end; each++)
		if (strcmp((*each)->name, name) == 0)
			return *each;
	return NULL;
}

static bool comes_before(const struct verb *a, const struct verb *b)
{
	return (COMPARE(a->place, b->place) ?: strcmp(a->name, b->name)) < 0;
}

// In the order of --help. NULL comes before the first, and after the last.
static const struct verb *verb_after(const struct verb *verb)
{
	const struct verb *next = NULL;
	for (const struct verb *const *each = verbs; each < verbs_end; each++)
		if ((!verb || comes_before(verb, *each)) && (!next || comes_before(*each, next)))
			next = *each;
	return next;
}

void verb_print_all(FILE *stream)
{
	fputs("Usage: lateattach COMMAND [PID] [OPTION...]\n\n"
	      "Look into a running process, and run tools in it as if they had been there\n"
	      "from its start.\n\nCommands:\n",
	      stream);
	for (const struct verb *verb = NULL; (verb = verb_after(verb));)
		fprintf(stream, "  %-11s%s\n", verb->name, verb->summary);
	fputs("\nExamples:\n", stream);
	for (const struct verb *verb = NULL; (verb = verb_after(verb));)
		fprintf(stream, "%.*s\n", (int)strcspn(verb->examples, "\n"), verb->examples);
	fputs("\n`lateattach COMMAND --help` lists its options; `--version` gives the version.\n"
	      "For PID, give one or several; or --name, --cgroup, --container or --job.\n"
	      "Exit status: 0 done, 1 failed, 2 wrong usage, 3 some processes failed;\n"
	      "after --, the command's own.\n",
	      stream);
}
