#include "agent/probes/arguments.h"

#include <string.h>

#include "agent/base/readable.h"
#include "proto/macros.h"

struct symbol_search {
	const char *name;
	size_t length;
	uint64_t value;
	bool ambiguous;
};

static bool consider(void *context, const char *name, const Elf64_Sym *symbol)
{
	struct symbol_search *search = context;
	if (strncmp(name, search->name, search->length) != 0 || name[search->length] ||
	    ELF64_ST_TYPE(symbol->st_info) == STT_TLS)
		return false;
	// Static variables of several source files may have one name.
	search->ambiguous = search->value && search->value != symbol->st_value;
	search->value = symbol->st_value;
	return search->ambiguous;
}

static uint64_t resolve(void *context, const char *name, size_t length)
{
	const struct library_file *file = context;
	struct symbol_search search = { name, length };
	library_file_symbols(file, consider, &search);
	return search.value && !search.ambiguous ? file->segments.bias + search.value : 0;
}

// "-4@" is a signed int, and "8f@" a double. The oldest notes give no size.
static const char *take_size(const char *text, int *ret)
{
	const char *at = text + (*text == '-');
	int size = 0;
	for (; *at >= '0' && *at <= '9' && size < 100; at++)
		size = size * 10 + *at - '0';
	at += *at == 'f';
	*ret = *at != '@' ? (int)sizeof(uint64_t) : *text == '-' ? -size : size;
	return *at == '@' ? at + 1 : text;
}

void arguments_parse(const char *text, const struct library_file *file, struct arguments *ret)
{
	for (ret->count = 0; *text && ret->count < LATT_MAX_PROBE_ARGUMENTS; ret->count++) {
		struct operand *operand = &ret->each[ret->count];
		int size;
		arch_parse_operand(take_size(text, &size), resolve, (void *)file, operand);
		operand->size = (int8_t)size;
		if (!size || size < -8 || size > 8)
			operand->place = OPERAND_UNKNOWN;
		while (*text && *text != ' ')
			text++;
		while (*text == ' ')
			text++;
	}
}

// The program itself never reads an argument, so it may name `p->member` where p is NULL.
static bool read_one(const struct operand *operand, const struct probe_frame *frame, int64_t *ret)
{
	if (operand->place == OPERAND_UNKNOWN)
		return false;
	size_t size = (size_t)(operand->size < 0 ? -operand->size : operand->size);
	uint64_t value = arch_evaluate_operand(operand, frame), address = value;
	bool spans_pages = address % CPU_PAGE_SIZE + size > CPU_PAGE_SIZE;
	if (operand->place == OPERAND_IN_MEMORY &&
	    (!page_is_readable(address) || (spans_pages && !page_is_readable(address + size - 1))))
		return false;
	if (operand->place != OPERAND_VALUE)
		memcpy(&value, (const void *)address, size);
	size_t unused_bits = 64 - 8 * size;
	value <<= unused_bits;
	*ret = operand->size < 0 ? (int64_t)value >> unused_bits : (int64_t)(value >> unused_bits);
	return true;
}

void arguments_read(const struct arguments *arguments, const struct probe_frame *frame,
		    struct latt_probe_info *ret)
{
	ret->argument_count = (uint16_t)arguments->count;
	for (size_t i = 0; i < arguments->count; i++)
		if (!read_one(&arguments->each[i], frame, &ret->arguments[i]))
			ret->unknown |= 1 << i;
}
