// How the name or the member at the end of an expression could go on.
#include <stdlib.h>
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/print/names.h"
#include "libattach/print/scanner.h"
#include "libattach/print/symbol_names.h"
#include "libattach/print/values.h"
#include "proto/macros.h"

#define MAX_COMPLETIONS 1000

struct completion {
	struct printing *printing;
	const char *text, *word;
	size_t count;
	const char **found;
};

static const char *start_of_word(const char *text, const char *end)
{
	while (end > text && (scanner_is_word_byte(end[-1]) || end[-1] == ':'))
		end--;
	return end;
}

static void offer(struct completion *completion, const char *name)
{
	if (strncmp(name, completion->word, strlen(completion->word)) != 0 ||
	    start_of_word(name, name + strlen(name)) != name)
		return;
	if (completion->count == MAX_COMPLETIONS) {
		printing_note_gap(completion->printing, "completions", "there are more than %d",
				  MAX_COMPLETIONS);
		return;
	}
	const char **added = ARRAY_APPEND(completion->found, completion->count);
	if (added)
		*added = printing_format(completion->printing, "%.*s%s",
					 (int)(completion->word - completion->text),
					 completion->text, name);
}

static void offer_symbols(struct completion *completion, bool with_tools)
{
	struct printing *printing = completion->printing;
	FOR_EACH (library, printing->loader.libraries, printing->loader.count) {
		if (library == printing->agent ||
		    (!with_tools && printing_is_ours(printing, library)))
			continue;
		struct module *module =
			printing_is_late(printing) ? NULL : modules_of(&printing->modules, library);
		const struct symbol_table *table = module ? module_symbols(module) : NULL;
		char buffer[SPELLING_SIZE];
		for (size_t i = 0; table && i < table->count; i++)
			offer(completion, symbol_spelling(table->symbols[i].name, buffer));
	}
}

// Back over names, members and whatever is in brackets.
static const char *start_of_operand(const char *text, const char *end)
{
	bool quoted = false;
	for (int open = 0; end > text; end--) {
		char byte = end[-1];
		bool is_arrow = (byte == '-' && *end == '>') ||
				(byte == '>' && end - 1 > text && end[-2] == '-');
		quoted ^= byte == '\'';
		open += (byte == ')' || byte == ']') - (byte == '(' || byte == '[');
		if (open < 0 ||
		    (!open && !quoted && !is_arrow && !scanner_is_word_byte(byte) &&
		     !strchr(".:'([", byte)) ||
		    (!open && byte == '(' && end - 1 > text && end[-2] == ')'))
			break;
	}
	return end;
}

static struct latt_error *offer_members(struct completion *completion, const char *end)
{
	struct printing *printing = completion->printing;
	const char *start = start_of_operand(completion->text, end);
	struct node *node;
	struct value value;
	TRY(expression_parse(printing->pool,
			     printing_format(printing, "%.*s", (int)(end - start), start),
			     (struct type_oracle){ names_is_type, printing }, &node));
	TRY(evaluate_names(printing, node));
	TRY(evaluate(printing, node, &value));
	TRY(value_as_structure(printing, &value));
	const struct members *members = members_of(printing, value.type);
	FOR_EACH (member, members->each, members->count)
		offer(completion, member->name);
	return NULL;
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void complete_expression(struct printing *printing, const char *text)
{
	const char *word = start_of_word(text, text + strlen(text));
	// After a library or a file.
	bool is_scoped = word > text && strchr("']", word[-1]) && strncmp(word, "::", 2) == 0;
	if (is_scoped)
		word += 2;
	struct completion completion = { printing, text, word };
	if (word > text && word[-1] == '.')
		latt_error_destroy(offer_members(&completion, word - 1));
	else if (word > text + 1 && strncmp(word - 2, "->", 2) == 0)
		latt_error_destroy(offer_members(&completion, word - 2));
	else
		offer_symbols(&completion, is_scoped);

	struct latt_printout *printout = printing->printout;
	const char **list = POOL_ARRAY(printing->pool, const char *, completion.count);
	if (completion.count)
		qsort(completion.found, completion.count, sizeof(*list), compare_texts);
	for (size_t i = 0; list && i < completion.count; i++)
		if (!i || strcmp(completion.found[i], completion.found[i - 1]) != 0)
			list[printout->completion_count++] = completion.found[i];
	printout->completions = list;
	free(completion.found);
}
