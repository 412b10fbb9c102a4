#include "daemon/rules/rule.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "libattach/base/array.h"
#include "proto/macros.h"

bool rule_fail(struct rule_fault *fault, int line, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(fault->text, sizeof(fault->text), format, arguments);
	va_end(arguments);
	fault->line = line;
	return false;
}

bool rule_add(struct rule *rule, enum rule_key key, char *text, int line, struct rule_fault *fault)
{
	struct rule_list *list = &rule->lists[key];
	struct rule_value *value = text ? ARRAY_APPEND(list->values, list->count) : NULL;
	if (!value) {
		free(text);
		return rule_fail(fault, line, "out of memory");
	}
	*value = (struct rule_value){ text, line };
	return true;
}

void rule_deinit(struct rule *rule)
{
	FOR_EACH (list, rule->lists, RULE_LIST_KEYS) {
		FOR_EACH (value, list->values, list->count)
			free(value->text);
		free(list->values);
	}
	free(rule->name);
	*rule = (struct rule){ 0 };
}
