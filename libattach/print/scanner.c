#include "libattach/print/scanner.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "proto/macros.h"

#define DIGITS "0123456789"
#define MAX_POINTERS 16

bool scanner_fail(struct scanner *scanner, const char *fault)
{
	if (!scanner->fault) {
		scanner->fault = fault;
		scanner->fault_at = scanner->at;
	}
	return false;
}

int scanner_column(const struct scanner *scanner, const char *at)
{
	int column = 1;
	for (const char *each = scanner->text; each < at; each++)
		column += (*each & 0xc0) != 0x80;
	return column;
}

void scanner_skip(struct scanner *scanner, size_t length)
{
	scanner->at += length;
	scanner->at += strspn(scanner->at, " \t\r\n");
}

static bool is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

bool scanner_is_word_byte(char byte)
{
	return is_digit(byte) || byte == '_' || byte & 0x80 ||
	       ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

static size_t word_length(const char *at)
{
	size_t length = 0;
	while (scanner_is_word_byte(at[length]))
		length++;
	return length;
}

bool scanner_take(struct scanner *scanner, const char *token)
{
	if (strncmp(scanner->at, token, strlen(token)) != 0)
		return false;
	scanner_skip(scanner, strlen(token));
	return true;
}

bool scanner_take_word(struct scanner *scanner, const char *word)
{
	return word_length(scanner->at) == strlen(word) && scanner_take(scanner, word);
}

static const char *join(struct scanner *scanner, const char *first, const char *between,
			const char *text, size_t length)
{
	char *copy = pool_allocate(scanner->pool, strlen(first) + strlen(between) + length + 1, 1);
	if (!copy)
		return "";
	memcpy(stpcpy(stpcpy(copy, first), between), text, length);
	return copy;
}

// As in gdb, one character in quotes is a number, and more are a name.
static bool take_character(struct scanner *scanner, struct node *ret)
{
	static const char letters[] = "0abtnvfre\\'\"", values[] = "\0\a\b\t\n\v\f\r\033\\'\"";
	const char *at = scanner->at;
	const char *escape = at[1] == '\\' && at[2] ? strchr(letters, at[2]) : NULL;
	size_t length = escape ? 4 : 3;
	if (!at[1] || at[length - 1] != '\'' || at[length] == ':')
		return false;
	ret->kind = NODE_INTEGER;
	ret->integer = (unsigned char)(escape ? values[escape - letters] : at[1]);
	ret->type.builtin = "char";
	scanner_skip(scanner, length);
	return true;
}

static char *read_integer(const char *at, struct node *ret)
{
	char *end;
	bool binary = at[0] == '0' && at[1] == 'b' && is_digit(at[2]), decimal = at[0] != '0';
	uint64_t value = strtoull(binary ? at + 2 : at, &end, binary ? 2 : 0);
	size_t suffix = strspn(end, "uUlL");
	bool is_unsigned = strcspn(end, "uU") < suffix;
	bool is_long = strcspn(end, "lL") < suffix ||
		       value > (decimal && !is_unsigned ? INT32_MAX : UINT32_MAX);
	is_unsigned |= value > (is_long ? INT64_MAX : INT32_MAX);
	ret->kind = NODE_INTEGER;
	ret->integer = value;
	ret->type.builtin = is_long ? (is_unsigned ? "unsigned long" : "long")
				    : (is_unsigned ? "unsigned int" : "int");
	return end + suffix;
}

// The caller's locale may have a decimal comma.
static char *read_real(const char *at, struct node *ret)
{
	char *end = (char *)at;
	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
	if (plain) {
		ret->real = strtod_l(at, &end, plain);
		freelocale(plain);
	}
	ret->kind = NODE_REAL;
	ret->type.builtin = "double";
	return end;
}

bool scanner_take_number(struct scanner *scanner, struct node *ret)
{
	const char *at = scanner->at;
	if (*at == '\'')
		return take_character(scanner, ret);
	if (!is_digit(*at))
		return false;
	char next = at[strspn(at, DIGITS)];
	errno = 0;
	const char *end = next == '.' || next == 'e' ? read_real(at, ret) : read_integer(at, ret);
	if (errno == ERANGE)
		return scanner_fail(scanner, "the number is out of range");
	if (scanner_is_word_byte(*end))
		return scanner_fail(scanner, "this is not a number");
	scanner_skip(scanner, (size_t)(end - at));
	return true;
}

// Past the template arguments that begin there, if "::" follows; else < is a comparison.
static size_t arguments_length(const char *at)
{
	size_t length = 0;
	for (int open = 0; *at == '<' && at[length] && (open || !length); length++)
		open += (at[length] == '<') - (at[length] == '>');
	return strncmp(at + length, "::", 2) == 0 ? length : 0;
}

// A plain file name needs no quotes before "::".
static size_t file_name_length(const char *at)
{
	static const char *const endings[] = { ".so:", ".so.", ".c:", ".cc:", ".cpp:", ".cxx:" };
	size_t length = 0;
	while (scanner_is_word_byte(at[length]) || at[length] == '.')
		length++;
	FOR_EACH (ending, endings, strncmp(at + length, "::", 2) == 0 ? ARRAY_SIZE(endings) : 0)
		if (memmem(at, length + 1, *ending, strlen(*ending)))
			return length;
	return 0;
}

static bool take_part(struct scanner *scanner, struct name *name)
{
	const char *at = scanner->at;
	bool quoted = *at == '\'', is_file = !quoted && file_name_length(at);
	size_t length = quoted	  ? strcspn(++at, "'")
			: is_file ? file_name_length(at)
				  : word_length(at);
	if (quoted && !at[length])
		return scanner_fail(scanner, "this quote is never closed");
	if (!length || (!quoted && is_digit(*at)))
		return scanner_fail(scanner, "a name is expected");
	if (!quoted)
		length += arguments_length(at + length);
	scanner_skip(scanner, length + (quoted ? 2 : 0));
	bool is_scope = (is_file || (quoted && strcspn(at, "(<:") >= length)) && !*name->text &&
			*scanner->at == ':' && name->scope_count < EXPRESSION_MAX_SCOPES;
	if (is_scope)
		name->scopes[name->scope_count++] = join(scanner, "", "", at, length);
	else
		name->text = join(scanner, name->text, *name->text ? "::" : "", at, length);
	return true;
}

static bool take_namespace(struct scanner *scanner, struct name *name)
{
	size_t digits = strspn(scanner->at, DIGITS);
	if (!digits || digits > 9)
		return scanner_fail(scanner, "a namespace's id is expected");
	name->namespace_id = strtol(scanner->at, NULL, 10);
	scanner_skip(scanner, digits);
	return scanner_take(scanner, "]]::") || scanner_fail(scanner, "]]:: is expected");
}

bool scanner_take_name(struct scanner *scanner, struct name *ret)
{
	*ret = (struct name){ ANY_NAMESPACE, .text = "" };
	char first = *scanner->at;
	if (scanner_take(scanner, "[[")) {
		if (!take_namespace(scanner, ret))
			return false;
	} else if (!scanner_take(scanner, "::") && first != '\'' &&
		   (!scanner_is_word_byte(first) || is_digit(first))) {
		return false;
	}
	do
		if (!take_part(scanner, ret))
			return false;
	while (scanner_take(scanner, "::"));
	return *ret->text || scanner_fail(scanner, ":: and a name are expected");
}

bool scanner_take_member(struct scanner *scanner, struct name *ret)
{
	const char *at = scanner->at;
	size_t length = word_length(at);
	if (*at == '\'' || (length && at[length] == ':'))
		return scanner_take_name(scanner, ret);
	// Rust calls a tuple's first field __0.
	*ret = (struct name){ .text = join(scanner, is_digit(*at) ? "__" : "", "", at, length) };
	scanner_skip(scanner, length);
	return length;
}

static void skip_qualifiers(struct scanner *scanner)
{
	while (scanner_take_word(scanner, "const") || scanner_take_word(scanner, "volatile"))
		continue;
}

// C lets these words come in any order.
static const char *take_builtin(struct scanner *scanner)
{
	enum {
		UNSIGNED,
		SIGNED,
		LONG,
		SHORT,
		INT,
		CHAR,
		DOUBLE,
		FLOAT,
		VOID,
		BOOL,
		C_BOOL,
		COUNT
	};
	static const char *const words[COUNT] = { "unsigned", "signed", "long",	  "short",
						  "int",      "char",	"double", "float",
						  "void",     "bool",	"_Bool" };
	int seen[COUNT] = { 0 }, total = 0;
	for (int i = 0; i < COUNT; i++) {
		skip_qualifiers(scanner);
		if (scanner_take_word(scanner, words[i])) {
			seen[i]++;
			total++;
			i = -1;
		}
	}
	if (seen[DOUBLE])
		return seen[LONG] ? "long double" : "double";
	for (int i = FLOAT; i < COUNT; i++)
		if (seen[i])
			return words[LESSER(i, BOOL)];
	if (seen[CHAR])
		return seen[UNSIGNED] ? "unsigned char" : seen[SIGNED] ? "signed char" : "char";
	if (seen[SHORT])
		return seen[UNSIGNED] ? "unsigned short" : "short";
	if (seen[LONG])
		return seen[UNSIGNED] ? "unsigned long" : "long";
	return !total ? NULL : seen[UNSIGNED] ? "unsigned int" : "int";
}

bool scanner_take_type(struct scanner *scanner, struct type_spelling *ret)
{
	static const char *const keywords[] = { "struct", "class", "union", "enum" };
	const char *start = scanner->at;
	*ret = (struct type_spelling){ take_builtin(scanner) };
	FOR_EACH (keyword, keywords, ret->builtin ? 0 : ARRAY_SIZE(keywords))
		if (!ret->keyword && scanner_take_word(scanner, *keyword))
			ret->keyword = *keyword;
	if (!ret->builtin && !scanner_take_name(scanner, &ret->name)) {
		if (ret->keyword)
			scanner_fail(scanner, "a type's name is expected");
		scanner->at = start;
		return false;
	}
	skip_qualifiers(scanner);
	for (; ret->pointers < MAX_POINTERS && scanner_take(scanner, "*"); skip_qualifiers(scanner))
		ret->pointers++;
	return true;
}
