// A tool that asks the loader things, and changes its answers.
//
//   list                  record each binding
//   answer                bind `way` and `variable` to the tool's own, in plugins
//   rebind=LIBRARY        bind `way` to the tool's own there, in front of the old one
//   from=A,to=B[,needed]  redirect
//   symbol=S[,in=L]       record its address
//   library=L             record that library now, and again at each step of a library's life
#include <lateattach/tool.h>
#include <string.h>

#ifndef DIGIT
#define DIGIT 6
#endif

static long own_variable = 42, (*old_way)(long);

static long own_way(long so_far)
{
	return old_way ? old_way(so_far * 10 + DIGIT) : so_far * 10 + DIGIT;
}

static void *list(struct latt_tool *tool, const struct latt_binding_info *binding, void *context)
{
	const struct latt_field fields[] = {
		{ "symbol", LATT_FIELD_STRING, .string = binding->symbol },
		{ "version", LATT_FIELD_STRING, .string = binding->version },
		{ "from", LATT_FIELD_STRING, .string = binding->from },
		{ "to", LATT_FIELD_STRING, .string = binding->to },
		{ "kind", LATT_FIELD_INT, .integer = binding->kind },
		{ "lazy", LATT_FIELD_INT, .integer = binding->lazy },
		{ "replayed", LATT_FIELD_INT, .integer = binding->replayed },
	};
	latt_emit(tool, "binding", fields, sizeof(fields) / sizeof(fields[0]));
	return binding->address;
}

static void *answer(struct latt_tool *tool, const struct latt_binding_info *binding, void *context)
{
	if (binding->kind != LATT_BINDING_DLSYM && !strstr(binding->from, "plugin"))
		return binding->address;
	if (strcmp(binding->symbol, "variable") == 0)
		return &own_variable;
	return strcmp(binding->symbol, "plugin_name") == 0 || strcmp(binding->symbol, "way") == 0
		       ? (void *)own_way
		       : binding->address;
}

static void describe(struct latt_tool *tool, const struct latt_event *event, void *pattern)
{
	struct latt_library_info library = { .size = sizeof(library) };
	if ((event && event->replayed) || latt_find_library(tool, pattern, NULL, &library))
		return;
	const struct latt_field fields[] = {
		{ "path", LATT_FIELD_STRING, .string = library.path },
		{ "bias", LATT_FIELD_ADDRESS, .address = library.bias },
		{ "state", LATT_FIELD_INT, .integer = library.state },
	};
	latt_emit(tool, "library", fields, sizeof(fields) / sizeof(fields[0]));
}

static int follow_library(struct latt_tool *tool, const char *pattern)
{
	describe(tool, NULL, (void *)pattern);
	return latt_subscribe(tool, LATT_EVENT_LIBRARY_INIT_BEGIN, describe, (void *)pattern) ||
	       latt_subscribe(tool, LATT_EVENT_LIBRARY_INIT_END, describe, (void *)pattern) ||
	       latt_subscribe(tool, LATT_EVENT_LIBRARY_FINI_BEGIN, describe, (void *)pattern);
}

static int call_symbol(struct latt_tool *tool, const char *symbol, const char *libraries)
{
	long (*function)(long);
	struct latt_library_info library = { .size = sizeof(library) };
	int result = latt_find_symbol(tool, symbol, libraries, &function);
	if (!result)
		result = latt_find_library(tool, NULL, (void *)function, &library);
	if (!result)
		latt_log(tool, "%ld from %s", function(0), strrchr(library.path, '/') + 1);
	return result;
}

static int act(struct latt_tool *tool)
{
	const char *value;
	old_way = NULL;
	if (latt_option(tool, "list"))
		return latt_on_binding(tool, list, NULL);
	if (latt_option(tool, "answer"))
		return latt_on_binding(tool, answer, NULL);
	if ((value = latt_option(tool, "rebind")))
		return latt_rebind(tool, "way", value, own_way, &old_way);
	if ((value = latt_option(tool, "symbol")))
		return call_symbol(tool, value, latt_option(tool, "in"));
	if ((value = latt_option(tool, "library")))
		return follow_library(tool, value);
	return latt_redirect(tool, latt_option(tool, "from"), latt_option(tool, "to"),
			     latt_option(tool, "needed") ? LATT_REDIRECT_DEPENDENCIES : 0);
}

int latt_tool_init(struct latt_tool *tool)
{
	int result = act(tool);
	if (result)
		latt_log(tool, "it gave %d", result);
	return result;
}
