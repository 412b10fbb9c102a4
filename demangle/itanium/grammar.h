// The productions of the ABI that are a code, some operands and a fixed way of writing them.
#pragma once

#include "demangle/text.h"

// `operands` has a letter for each thing that follows the code:
//   t  type          e  expression              l  expressions up to E    d  digits
//   n  name          u  unresolved name         p  expressions up to _    q  sequence number
//   f  encoding      a  template argument       A  arguments up to E      O  operator
//   s  source name   i  initializer of a `new`  T  types up to E          D  declarations up to E
//   c  declaration   r  requirements up to E
// and for what leaves no operand: `_` and `E` themselves, `o` a call offset, `#` a number.
//
// In `format`, @1 is the first operand, and $1 the same in parentheses unless it is a simple one.
struct phrase {
	char code[6];
	char operands[6];
	const char *format;
};

// The rows that code refers to. Each FIRST_ starts a group, which is searched in order.
enum phrase_row {
	PHRASE_ABI_TAG,
	PHRASE_ANONYMOUS_NAMESPACE,
	PHRASE_CLONE,
	PHRASE_COMPLEX,
	PHRASE_CONSTRUCTOR,
	PHRASE_CONVERSION,
	PHRASE_DEFAULT_ARGUMENT,
	PHRASE_DESTRUCTOR,
	PHRASE_FRIEND,
	PHRASE_FUNCTION_PARAMETER,
	PHRASE_IMAGINARY,
	PHRASE_IN_MODULE,
	PHRASE_LITERAL_OPERATOR,
	PHRASE_PARENTHESES,
	PHRASE_PARTITION,
	PHRASE_STD,
	PHRASE_STRING_LITERAL,
	PHRASE_STRUCTURED_BINDING,
	PHRASE_SUBMODULE,
	PHRASE_UNNAMED_TYPE,
	PHRASE_VECTOR,
	PHRASE_VENDOR_OPERATOR,
	PHRASE_VENDOR_TYPE,

	FIRST_ABBREVIATION,
	FIRST_BUILTIN = FIRST_ABBREVIATION + 6,
	FIRST_TYPE = FIRST_BUILTIN + 36,
	FIRST_EXCEPTIONS = FIRST_TYPE + 6,
	FIRST_DECLARATION = FIRST_EXCEPTIONS + 3,
	FIRST_SPECIAL_NAME = FIRST_DECLARATION + 5,
	FIRST_EXPRESSION = FIRST_SPECIAL_NAME + 16,
	PHRASE_CALL = FIRST_EXPRESSION,
	PHRASE_BRACES,
	PHRASE_TYPED_BRACES,
	PHRASE_PACK_SIZE,
	PHRASE_CAPTURED_PACK_SIZE,
	PHRASE_THIS,
	PHRASE_REQUIRES,
	FIRST_FOLD,
	END_OF_FOLDS = FIRST_FOLD + 4,
	PHRASE_COUNT = END_OF_FOLDS + 36,
};

extern const struct phrase itanium_phrases[PHRASE_COUNT];

// What the constructors of an abbreviated class are called.
const char *itanium_abbreviated_class(enum phrase_row row);

struct operator_name {
	char code[3];
	uint8_t arity; // 0 if expressions have a phrase for it.
	char sign[10];
};

enum {
	OPERATOR_COUNT = 49
};

extern const struct operator_name itanium_operators[OPERATOR_COUNT];
