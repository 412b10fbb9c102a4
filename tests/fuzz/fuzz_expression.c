// Any text as an expression of `print`: a tree within the limits, or an error at a column of it.
#include "libattach/print/expression.h"
#include "tests/fuzz/fuzz.h"

static bool is_type(void *context, const struct name *name)
{
	REQUIRE(*name->text);
	return strlen(name->text) % 2;
}

static size_t check_tree(const struct node *node, size_t length)
{
	if (!node)
		return 0;
	REQUIRE(node->column >= 1 && (size_t)node->column <= length + 1);
	REQUIRE(!node->right == (node->kind != NODE_BINARY));
	if (node->kind != NODE_SIZE_OF)
		REQUIRE(!node->left == (node->kind <= NODE_NAME));
	if (node->kind == NODE_NAME || node->kind == NODE_MEMBER)
		REQUIRE(*node->name.text && node->name.scope_count <= EXPRESSION_MAX_SCOPES);
	else if (node->kind <= NODE_REAL)
		REQUIRE(node->type.builtin);
	else if (node->kind == NODE_CAST || !node->left)
		REQUIRE(node->type.builtin || *node->type.name.text);
	return 1 + check_tree(node->left, length) + check_tree(node->right, length);
}

static void check_error(const struct latt_error *error, size_t length)
{
	static const char start[] = "syntax error at column ";
	const char *message = latt_error_message(error);
	REQUIRE(latt_error_code(error) == LATT_ERROR_INVALID);
	if (length > EXPRESSION_MAX_LENGTH)
		return;
	REQUIRE(strncmp(message, start, strlen(start)) == 0);
	size_t column = strtoul(message + strlen(start), NULL, 10);
	REQUIRE(column >= 1 && column <= length + 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	REQUIRE(text);
	struct pool pool = { 0 };
	struct node *root;
	struct latt_error *error =
		expression_parse(&pool, text, (struct type_oracle){ is_type }, &root);
	if (error)
		check_error(error, strlen(text));
	else
		REQUIRE(check_tree(root, strlen(text)) <= EXPRESSION_MAX_NODES);
	latt_error_destroy(error);
	pool_deinit(&pool);
	free(text);
	return 0;
}
