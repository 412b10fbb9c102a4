#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "libattach/base/clock.h"
#include "libattach/base/opts.h"
#include "libattach/base/scope.h"
#include "libattach/core/merge.h"
#include "libattach/print/names.h"
#include "libattach/print/values.h"
#include "libattach/process/tasks.h"
#include "libattach/visit/presence.h"
#include "proto/strings.h"

#define KNOWN_FLAGS (LATT_PRINT_ALL | LATT_PRINT_HEX | LATT_PRINT_WHERE | LATT_PRINT_COMPLETE)
#define MAX_GAPS 16
#define MAX_DUMP_SIZE (1 << 20)
#define ROOM (16 << 20)

struct printout {
	struct latt_printout visible; // First, so that we can find the rest.
	struct pool pool;
	struct latt_gap gaps[MAX_GAPS];
	const struct latt_gap *gap_list[MAX_GAPS];
};

__attribute__((format(printf, 2, 0))) static const char *
format_in_pool(struct pool *pool, const char *format, va_list arguments)
{
	char *text;
	if (vasprintf(&text, format, arguments) < 0) {
		pool->failed = true;
		return "";
	}
	const char *copy = pool_copy_text(pool, text);
	free(text);
	return copy ? copy : "";
}

const char *printing_format(struct printing *printing, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	const char *text = format_in_pool(printing->pool, format, arguments);
	va_end(arguments);
	return text;
}

void printing_note_gap(struct printing *printing, const char *part, const char *format, ...)
{
	struct printout *printout = (struct printout *)printing->printout;
	size_t count = printout->visible.incomplete_count;
	char reason[512];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	FOR_EACH (gap, printout->gaps, count)
		if (strcmp(gap->reason, reason) == 0)
			return;
	if (count == MAX_GAPS)
		return;
	printout->gaps[count] = (struct latt_gap){ printing_format(printing, "%s", part),
						   printing_format(printing, "%s", reason) };
	printout->gap_list[printout->visible.incomplete_count++] = &printout->gaps[count];
}

bool printing_is_late(struct printing *printing)
{
	if (clock_now_ns() < printing->deadline_ns)
		return false;
	printing_note_gap(printing, "time", "time ran out; give a longer --timeout");
	return true;
}

bool printing_is_ours(const struct printing *printing, const struct library *library)
{
	return printing->agent && library >= printing->agent &&
	       merge_is_ours(&printing->loader.process->reader, &library->entry);
}

const char *library_short_name(const struct library *library)
{
	return library->path ? path_base_name(library->path) : "a library with no name";
}

static struct latt_error *read_one(struct printing *printing, struct node *root,
				   struct latt_reading *reading)
{
	struct latt_value *shown = POOL_ARRAY(printing->pool, struct latt_value, 1);
	struct value value;
	if (!shown)
		return error_no_memory();
	reading->value = shown;
	shown->size = LATT_UNKNOWN;
	TRY(evaluate(printing, root, &value));
	if (printing->opts.dump_bytes || printing->opts.flags & LATT_PRINT_WHERE) {
		TRY(value_as_address(printing, value, &reading->address));
		if (printing->opts.flags & LATT_PRINT_WHERE)
			TRY(place_describe(printing, reading->address, &reading->place));
		if (printing->opts.dump_bytes) {
			shown->size = (int64_t)printing->opts.dump_bytes;
			return show_bytes(printing, reading->address, printing->opts.dump_bytes,
					  shown);
		}
		*shown = (struct latt_value){ LATT_VALUE_POINTER, .size = sizeof(void *),
					      .integer = reading->address };
		return NULL;
	}
	if (value.type->kind == TYPE_UNKNOWN)
		printing_note_gap(printing, "types",
				  "no DWARF gives its type; cast it, as in (int)NAME");
	else
		reading->type = type_spell(printing, value.type);
	reading->address = value.in_memory ? value.address : 0;
	return show_value(printing, value, shown);
}

// A thread that has no value does not keep the others from being shown.
static void keep_failure(struct printing *printing, const struct latt_error *error,
			 struct latt_reading *reading)
{
	struct latt_value unknown = { .size = LATT_UNKNOWN,
				      .text = printing_format(printing, "%s",
							      latt_error_message(error)) };
	*reading = (struct latt_reading){ .value = pool_copy(printing->pool, &unknown,
							     sizeof(unknown)) };
}

// `first` is that of the thread which has been read, and `first_error` is taken.
static struct latt_error *read_other_threads(struct printing *printing, struct node *root,
					     struct latt_reading first,
					     struct latt_error *first_error)
{
	const struct latt_snapshot *snapshot = printing->snapshot;
	bool all = printing->thread && !printing->opts.tid;
	size_t count = all ? snapshot->thread_count : 1, failed = 0;
	struct latt_reading *readings = POOL_ARRAY(printing->pool, struct latt_reading, count);
	const struct latt_reading **list =
		POOL_ARRAY(printing->pool, const struct latt_reading *, count);
	for (size_t i = 0; readings && list && i < count; i++) {
		if (i)
			printing->thread = snapshot->threads[i];
		else
			readings[i] = first;
		struct latt_error *error = i ? read_one(printing, root, &readings[i]) : first_error;
		if (error)
			keep_failure(printing, error, &readings[i]);
		failed += error != NULL;
		if (i)
			latt_error_destroy(error);
		if (printing->thread) {
			readings[i].tid = printing->thread->tid;
			readings[i].thread_name =
				pool_copy_text(printing->pool, printing->thread->name);
		}
		list[i] = &readings[i];
	}
	if (failed == count)
		return first_error;
	latt_error_destroy(first_error);
	if (failed)
		printing_note_gap(printing, "threads", "%zu of %zu have no value", failed, count);
	printing->printout->readings = list;
	printing->printout->reading_count = count;
	return NULL;
}

// What was not found may be in what could not be searched.
static struct latt_error *with_doubt(struct printing *printing, struct latt_error *error)
{
	const struct latt_printout *printout = printing->printout;
	if (!error || !printout->incomplete_count || latt_error_code(error) != LATT_ERROR_NOT_FOUND)
		return error;
	struct latt_error *longer =
		error_create(LATT_ERROR_NOT_FOUND, "%s (%s)", latt_error_message(error),
			     printout->incomplete[0]->reason);
	latt_error_destroy(error);
	return longer;
}

static struct latt_error *read_all(struct printing *printing, const char *expression)
{
	struct node *root;
	TRY(expression_parse(printing->pool, expression,
			     (struct type_oracle){ names_is_type, printing }, &root));
	TRY(with_doubt(printing, evaluate_names(printing, root)));
	struct latt_reading first = { 0 };
	struct latt_error *error = read_one(printing, root, &first);
	TRY(with_doubt(printing, read_other_threads(printing, root, first, error)));
	const struct library *library = printing->library;
	if (!library)
		return NULL;
	printing->printout->library = pool_copy_text(printing->pool, library->path);
	printing->printout->namespace_id = library->entry.namespace_id;
	return NULL;
}

static struct latt_error *run(struct printing *printing, struct latt_process *process,
			      const char *expression)
{
	TRY(loader_init(&printing->loader, process));
	TRY(modules_init(&printing->modules, &printing->loader));
	printing->modules.use_debug_files = true;
	struct presence presence;
	latt_error_destroy(presence_read(&printing->loader, &presence));
	printing->agent = presence.agent;
	if (!printing->loader.settled)
		printing_note_gap(printing, "libraries",
				  "the list of libraries is damaged or kept changing");
	if (printing->opts.tid && !task_exists(process, (pid_t)printing->opts.tid))
		TRY(printing_choose_thread(printing));
	if (printing->opts.flags & LATT_PRINT_COMPLETE) {
		complete_expression(printing, expression);
		return NULL;
	}
	return read_all(printing, expression);
}

static struct latt_error *check_still_there(struct printing *printing, struct latt_process *process)
{
	TRY(process_check_image(process));
	if (printing->library && !loader_is_unchanged(&printing->loader) &&
	    !loader_still_has(&printing->loader, printing->library))
		return error_create(LATT_ERROR_BUSY, "%s was unloaded meanwhile; try again",
				    library_short_name(printing->library));
	return printing->pool->failed ? error_no_memory() : NULL;
}

static struct latt_error *read_opts(const struct latt_print_opts *given,
				    struct latt_print_opts *ret)
{
	TRY(opts_copy(given, ret, sizeof(*ret)));
	TRY(opts_check_flags(ret->flags, KNOWN_FLAGS));
	if (ret->dump_bytes > MAX_DUMP_SIZE)
		return error_create(LATT_ERROR_INVALID,
				    "a dump holds at most %d bytes; ask for less", MAX_DUMP_SIZE);
	if (!ret->timeout_ms)
		ret->timeout_ms = DEFAULT_TIMEOUT_MS;
	return NULL;
}

struct latt_error *latt_print(struct latt_process *process, const char *expression,
			      const struct latt_print_opts *opts, struct latt_printout **ret)
{
	struct printing printing = { .room = ROOM };
	TRY(read_opts(opts, &printing.opts));
	struct printout *printout = calloc(1, sizeof(*printout));
	if (!printout)
		return error_no_memory();
	printout->visible = (struct latt_printout){ .namespace_id = LATT_UNKNOWN,
						    .incomplete = printout->gap_list };
	printing.printout = &printout->visible;
	printing.pool = &printout->pool;
	int64_t timeout_ns = printing.opts.timeout_ms * NS_PER_MS;
	printing.deadline_ns = clock_now_ns() + timeout_ns;
	printing.download_deadline_ns = printing.deadline_ns - timeout_ns / 4;

	struct latt_error *error = run(&printing, process, expression);
	struct latt_error *gone =
		printing.modules.each ? check_still_there(&printing, process) : NULL;
	if (gone) {
		latt_error_destroy(error);
		error = gone;
	}
	types_deinit(&printing);
	latt_snapshot_destroy(printing.snapshot);
	modules_deinit(&printing.modules);
	loader_deinit(&printing.loader);
	if (error)
		latt_printout_destroy(&printout->visible);
	else
		*ret = &printout->visible;
	return error;
}

void latt_printout_destroy(struct latt_printout *printout)
{
	if (!printout)
		return;
	pool_deinit(&((struct printout *)printout)->pool);
	free(printout);
}
