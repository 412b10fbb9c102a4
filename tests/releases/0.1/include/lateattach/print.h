/** @file
 * Variables and memory.
 */
#ifndef LATEATTACH_PRINT_H
#define LATEATTACH_PRINT_H

#include <lateattach/process.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

enum latt_value_kind {
	LATT_VALUE_UNKNOWN,  /**< `text` says why. */
	LATT_VALUE_SIGNED,   /**< `integer`. `text` may be a character, or errno's name. */
	LATT_VALUE_UNSIGNED, /**< Likewise. */
	LATT_VALUE_BOOLEAN,  /**< `integer` */
	LATT_VALUE_ENUM,     /**< `integer`, and its name in `text`. */
	LATT_VALUE_REAL,     /**< `real` */
	LATT_VALUE_POINTER,  /**< `integer`. `text` may be the symbol there. */
	LATT_VALUE_STRING,   /**< `text`. `integer` is the pointer to it, or 0 for an array. */
	LATT_VALUE_BYTES,    /**< `count` `bytes`. */
	LATT_VALUE_ARRAY,    /**< `count` `items`. */
	LATT_VALUE_STRUCT,   /**< Likewise, each with a `name`. */
};

struct latt_value {
	enum latt_value_kind kind;
	bool cut; /**< There is more of it than this. */
	const char *name;
	int64_t size; /**< Of its type, in bytes. */
	uint64_t integer;
	double real;
	const char *text;
	size_t count;
	const unsigned char *bytes;
	const struct latt_value *const *items;
};

/** What does not apply is NULL, 0 or LATT_UNKNOWN. */
struct latt_place {
	const char *symbol; /**< As "name" or "name+8". */
	const char *library;
	int64_t namespace_id;
	uint64_t start, end;	   /**< Of the mapping. */
	const char *rights, *name; /**< Its rights, such as "rw-", and its file or label. */
	int64_t stack_of, tls_of;  /**< A thread. */
};

struct latt_reading {
	pid_t tid; /**< 0 unless the expression has a thread-local variable. */
	const char *thread_name;
	const char *type; /**< NULL if no DWARF gives it. */
	uint64_t address; /**< 0 if it is not in memory. */
	const struct latt_value *value;
	const struct latt_place *place; /**< With LATT_PRINT_WHERE. */
};

struct latt_printout {
	size_t reading_count; /**< One; or for a thread-local variable, one for each thread. */
	const struct latt_reading *const *readings;
	const char *library; /**< That of the expression's first name. */
	int64_t namespace_id;
	size_t completion_count;
	const char *const *completions;
	size_t incomplete_count;
	const struct latt_gap *const *incomplete;
};

enum {
	LATT_PRINT_ALL = 1 << 16,      /**< Cut arrays and strings much later. */
	LATT_PRINT_HEX = 1 << 17,      /**< Characters are numbers, and never strings. */
	LATT_PRINT_WHERE = 1 << 18,    /**< The expression is an address: say what is there. */
	LATT_PRINT_COMPLETE = 1 << 19, /**< It is unfinished: give `completions`, and no reading. */
};

struct latt_print_opts {
	size_t size;
	uint32_t flags;	     /**< LATT_PRINT_* bits. */
	uint32_t timeout_ms; /**< For all of it. The default is 5,000. */
	int64_t tid;	     /**< Whose thread-local variables. The default is each thread's. */
	uint64_t dump_bytes; /**< If set, it is an address: read that many bytes, up to 1 MiB. */
};

/**
 * Evaluates a C expression over the process's global, static and thread-local variables. It
 * neither stops the process nor runs code in it. It asks the servers in DEBUGINFOD_URLS for types.
 */
struct latt_error *latt_print(struct latt_process *process, const char *expression,
			      const struct latt_print_opts *opts, struct latt_printout **ret);
/** Frees it and all that it points to. Accepts NULL. */
void latt_printout_destroy(struct latt_printout *printout);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
