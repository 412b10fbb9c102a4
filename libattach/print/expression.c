#include <string.h>

#include "libattach/print/scanner.h"
#include "proto/macros.h"

struct parser {
	struct scanner scanner;
	struct type_oracle oracle;
	size_t node_count, depth;
	struct node spare; // Stands in after a fault, so that nothing need check for NULL.
};

// Longer ones first. gdb's @ makes an array: *p@4.
static const struct binary {
	char token[3];
	int precedence;
} binaries[] = {
	{ "||", 1 }, { "&&", 2 }, { "==", 6 }, { "!=", 6 }, { "<=", 7 }, { ">=", 7 }, { "<<", 8 },
	{ ">>", 8 }, { "|", 3 },  { "^", 4 },  { "&", 5 },  { "<", 7 },	 { ">", 7 },  { "@", 9 },
	{ "+", 10 }, { "-", 10 }, { "*", 11 }, { "/", 11 }, { "%", 11 },
};

static struct node *parse_binary(struct parser *parser, int least_precedence);
static struct node *parse_unary(struct parser *parser);

static struct node *add_node(struct parser *parser, enum node_kind kind, struct node *left)
{
	struct scanner *scanner = &parser->scanner;
	struct node *node = POOL_ARRAY(scanner->pool, struct node, 1);
	if (!node || ++parser->node_count > EXPRESSION_MAX_NODES) {
		scanner_fail(scanner, "it has more than 256 parts");
		node = &parser->spare;
	}
	*node = (struct node){ kind, scanner_column(scanner, scanner->at), .left = left };
	return node;
}

static void expect(struct parser *parser, const char *token, const char *fault)
{
	if (!scanner_take(&parser->scanner, token))
		scanner_fail(&parser->scanner, fault);
}

static struct node *parse_primary(struct parser *parser)
{
	struct scanner *scanner = &parser->scanner;
	if (scanner_take(scanner, "(")) {
		struct node *inner = parse_binary(parser, 0);
		expect(parser, ")", ") is expected");
		return inner;
	}
	struct node *node = add_node(parser, NODE_NAME, NULL);
	if (*scanner->at == '$')
		scanner_fail(scanner, "there are no registers and no value history");
	else if (!scanner_take_number(scanner, node) && !scanner_take_name(scanner, &node->name))
		scanner_fail(scanner, "a name or a number is expected");
	return node;
}

static struct node *parse_postfix(struct parser *parser)
{
	struct scanner *scanner = &parser->scanner;
	struct node *node = parse_primary(parser);
	while (!scanner->fault) {
		if (scanner_take(scanner, ".") || scanner_take(scanner, "->")) {
			node = add_node(parser, NODE_MEMBER, node);
			if (!scanner_take_member(scanner, &node->name))
				scanner_fail(scanner, "a member's name is expected");
		} else if (*scanner->at == '[') {
			node = add_node(parser, NODE_BINARY, node);
			node->operation = '[';
			scanner_skip(scanner, 1);
			node->right = parse_binary(parser, 0);
			expect(parser, "]", "] is expected");
		} else if (*scanner->at == '(') {
			scanner_fail(scanner,
				     "no function is called, as that would run code there");
		} else {
			break;
		}
	}
	return node;
}

static bool is_surely_type(const struct parser *parser, const struct type_spelling *type,
			   bool operand_follows)
{
	char next = *parser->scanner.at;
	if (type->builtin || type->keyword || type->pointers)
		return true;
	if (operand_follows && (!next || !strchr("*&+-", next)))
		return scanner_is_word_byte(next) || (next && strchr("(~'", next));
	return parser->oracle.is_type(parser->oracle.context, &type->name);
}

static bool take_type_in_parentheses(struct parser *parser, bool operand_follows,
				     struct type_spelling *ret)
{
	struct scanner *scanner = &parser->scanner;
	const char *start = scanner->at;
	if (scanner_take(scanner, "(") && scanner_take_type(scanner, ret)) {
		if (ret->builtin || ret->keyword) {
			expect(parser, ")", ") is expected");
			return true;
		}
		if (scanner_take(scanner, ")") && is_surely_type(parser, ret, operand_follows))
			return true;
	}
	scanner->at = start;
	return false;
}

static struct node *parse_prefixed(struct parser *parser)
{
	struct scanner *scanner = &parser->scanner;
	char first = *scanner->at;
	int column = scanner_column(scanner, scanner->at);
	struct type_spelling type = { 0 };
	struct node *node;
	if (first && strchr("*&+-!~", first)) {
		node = add_node(parser, NODE_UNARY, NULL);
		node->operation = (unsigned char)first;
		scanner_skip(scanner, 1);
		if ((first == '+' || first == '-') && scanner->at[-1] == *scanner->at)
			scanner_fail(scanner, "nothing in the process is changed");
	} else if (scanner_take_word(scanner, "sizeof")) {
		node = add_node(parser, NODE_SIZE_OF, NULL);
		if (take_type_in_parentheses(parser, false, &node->type))
			return node;
	} else if (take_type_in_parentheses(parser, true, &type)) {
		node = add_node(parser, NODE_CAST, NULL);
		node->type = type;
	} else {
		return parse_postfix(parser);
	}
	node->column = column;
	node->left = parse_unary(parser);
	return node;
}

static struct node *parse_unary(struct parser *parser)
{
	if (parser->depth == EXPRESSION_MAX_DEPTH)
		scanner_fail(&parser->scanner, "it nests more than 64 deep");
	if (parser->scanner.fault)
		return &parser->spare;
	parser->depth++;
	struct node *node = parse_prefixed(parser);
	parser->depth--;
	return node;
}

static const struct binary *next_binary(const struct scanner *scanner)
{
	FOR_EACH (binary, binaries, scanner->fault ? 0 : ARRAY_SIZE(binaries))
		if (strncmp(scanner->at, binary->token, strlen(binary->token)) == 0)
			return binary;
	return NULL;
}

static struct node *parse_binary(struct parser *parser, int least_precedence)
{
	struct node *node = parse_unary(parser);
	for (const struct binary *binary;
	     (binary = next_binary(&parser->scanner)) && binary->precedence >= least_precedence;) {
		node = add_node(parser, NODE_BINARY, node);
		node->operation = PAIR(binary->token[0], binary->token[1]);
		scanner_take(&parser->scanner, binary->token);
		node->right = parse_binary(parser, binary->precedence + 1);
	}
	return node;
}

struct latt_error *expression_parse(struct pool *pool, const char *text, struct type_oracle oracle,
				    struct node **ret)
{
	if (strlen(text) > EXPRESSION_MAX_LENGTH)
		return error_create(LATT_ERROR_INVALID,
				    "the expression is longer than %d bytes; shorten it",
				    EXPRESSION_MAX_LENGTH);
	struct parser parser = { { pool, text, text }, oracle };
	struct scanner *scanner = &parser.scanner;
	scanner_skip(scanner, 0);
	struct node *root = parse_binary(&parser, 0);
	if (*scanner->at)
		scanner_fail(scanner, *scanner->at == '=' ? "nothing in the process is changed"
							  : "an operator is expected");
	if (pool->failed)
		return error_no_memory();
	if (scanner->fault)
		return error_create(LATT_ERROR_INVALID, "syntax error at column %d, %s%.24s%s; %s",
				    scanner_column(scanner, scanner->fault_at),
				    *scanner->fault_at ? "before \"" : "at the end",
				    scanner->fault_at, *scanner->fault_at ? "\"" : "",
				    scanner->fault);
	*ret = root;
	return NULL;
}
