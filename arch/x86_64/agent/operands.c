// The arguments of probes, in AT&T syntax: %eax, $5, -8(%rbp,%rcx,4) or counter+4(%rip).
#include <string.h>

#include "arch/probes.h"
#include "proto/macros.h"

// In an operand, 0 is no register, and the others count from 1.
#define FIRST_GENERAL 1
#define FIRST_VECTOR 17
#define RSP (FIRST_GENERAL + 4)
#define RIP 33
#define FXSAVE_VECTORS 160

struct parser {
	const char *at;
	operand_resolver *resolve;
	void *context;
	bool failed, has_symbol;
};

static bool take(struct parser *parser, char c)
{
	bool found = *parser->at == c;
	parser->at += found;
	return found;
}

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static size_t word_length(const char *text)
{
	size_t length = 0;
	for (char c; (c = text[length]); length++)
		if (!is_digit(c) && c != '_' && c != '.' && ((c | 0x20) < 'a' || (c | 0x20) > 'z'))
			break;
	return length;
}

static uint64_t take_number(struct parser *parser)
{
	uint64_t number = 0;
	parser->failed |= !is_digit(*parser->at);
	if (parser->at[0] == '0' && parser->at[1] == 'x') {
		parser->at += 2;
		for (char c; is_digit(c = *parser->at) || (c >= 'a' && c <= 'f'); parser->at++)
			number = number * 16 + (uint64_t)(is_digit(c) ? c - '0' : c - 'a' + 10);
	}
	while (is_digit(*parser->at))
		number = number * 10 + (uint64_t)(*parser->at++ - '0');
	return number;
}

static uint64_t take_term(struct parser *parser)
{
	size_t length = word_length(parser->at);
	if (!length || is_digit(*parser->at))
		return take_number(parser);
	uint64_t address = parser->resolve(parser->context, parser->at, length);
	parser->at += length;
	parser->failed |= !address;
	parser->has_symbol = true;
	return address;
}

static int64_t take_sum(struct parser *parser)
{
	uint64_t sum = 0;
	do
		sum += take(parser, '-') ? -take_term(parser) : take_term(parser);
	while (!parser->failed && (take(parser, '+') || *parser->at == '-'));
	return (int64_t)sum;
}

static bool is_word(const char *word, size_t length, const char *name)
{
	return strlen(name) == length && memcmp(word, name, length) == 0;
}

// `shift_ret` is set for a register that is the second byte of another.
static uint8_t take_register(struct parser *parser, uint8_t *shift_ret)
{
	static const char names[8][5][4] = {
		{ "rax", "eax", "ax", "al", "ah" }, { "rcx", "ecx", "cx", "cl", "ch" },
		{ "rdx", "edx", "dx", "dl", "dh" }, { "rbx", "ebx", "bx", "bl", "bh" },
		{ "rsp", "esp", "sp", "spl" },	    { "rbp", "ebp", "bp", "bpl" },
		{ "rsi", "esi", "si", "sil" },	    { "rdi", "edi", "di", "dil" },
	};
	parser->failed |= !take(parser, '%');
	const char *word = parser->at;
	size_t length = word_length(word);
	parser->at += length;
	for (size_t i = 0; length && i < ARRAY_SIZE(names); i++) {
		for (size_t form = 0; form < ARRAY_SIZE(*names); form++) {
			if (!is_word(word, length, names[i][form]))
				continue;
			*shift_ret = form == 4 ? 8 : 0;
			return (uint8_t)(FIRST_GENERAL + i);
		}
	}
	if (is_word(word, length, "rip"))
		return RIP;
	bool vector = strncmp(word, "xmm", 3) == 0;
	if (vector || *word == 'r') {
		struct parser digits = { word + (vector ? 3 : 1) };
		uint64_t number = take_number(&digits);
		if (!digits.failed && number < 16)
			return (uint8_t)((vector ? FIRST_VECTOR : FIRST_GENERAL) + number);
	}
	parser->failed = true;
	return 0;
}

static void take_address(struct parser *parser, struct operand *ret)
{
	uint8_t shift;
	if (*parser->at != '(')
		ret->constant = take_sum(parser);
	if (take(parser, '(')) {
		if (*parser->at != ',')
			ret->base = take_register(parser, &shift);
		if (take(parser, ',')) {
			ret->index = take_register(parser, &shift);
			ret->scale = take(parser, ',') ? (uint8_t)take_number(parser) : 1;
		}
		parser->failed |= !take(parser, ')');
	}
	// With a symbol, %rip only says how the address is encoded.
	if (ret->base == RIP && parser->has_symbol)
		ret->base = 0;
	ret->place = ret->base == RSP && !ret->index ? OPERAND_ON_STACK : OPERAND_IN_MEMORY;
}

void arch_parse_operand(const char *text, operand_resolver *resolve, void *context,
			struct operand *ret)
{
	struct parser parser = { text, resolve, context };
	*ret = (struct operand){ OPERAND_VALUE };
	if (take(&parser, '$'))
		ret->constant = take_sum(&parser);
	else if (*text == '%')
		ret->base = take_register(&parser, &ret->shift);
	else
		take_address(&parser, ret);
	if (parser.failed || (*parser.at && *parser.at != ' ') || ret->base == RIP ||
	    ret->index == RIP)
		ret->place = OPERAND_UNKNOWN;
}

static uint64_t value_of(uint8_t number, const struct probe_frame *frame)
{
	if (number < FIRST_VECTOR)
		return number ? frame->registers[number - FIRST_GENERAL] : 0;
	uint64_t value;
	memcpy(&value, frame->vectors + FXSAVE_VECTORS + (size_t)(number - FIRST_VECTOR) * 16,
	       sizeof(value));
	return value;
}

uint64_t arch_evaluate_operand(const struct operand *operand, const struct probe_frame *frame)
{
	return (value_of(operand->base, frame) >> operand->shift) + (uint64_t)operand->constant +
	       value_of(operand->index, frame) * operand->scale;
}
