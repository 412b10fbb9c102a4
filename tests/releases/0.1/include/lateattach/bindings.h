/** @file
 * Bindings and probe points. A `library` is a path, a file name, a soname or a stem such as "libc",
 * and means each library that has it. These calls only read.
 */
#ifndef LATEATTACH_BINDINGS_H
#define LATEATTACH_BINDINGS_H

#include <lateattach/process.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/** A slot in which the loader puts what an imported symbol means. */
struct latt_binding {
	const char *name; /**< Demangled. */
	const char *symbol, *version;
	const char *kind; /**< "function", "data", "tls" or NULL */
	const char *relocation;
	uint64_t slot;
	/** "bound", "lazy", "copied", "unresolved", "wrapped" by our agent, or "changed" by others
	 */
	const char *state;
	uint64_t address;	/**< What the slot holds; for a copy, the original. */
	const char *library;	/**< Where that is. */
	const char *target;	/**< What is there, if that is another symbol. Demangled. */
	const char *defined_in; /**< Whose definition the loader has taken, or will take. */
	size_t hidden_count;
	const char *const *hidden; /**< The libraries whose definitions that one interposes. */
};

struct latt_importer {
	const char *path;
	int64_t namespace_id;
	size_t binding_count;
	const struct latt_binding *const *bindings; /**< By name. */
};

struct latt_bindings {
	size_t library_count;
	const struct latt_importer *const *libraries;
	size_t incomplete_count;
	const struct latt_gap *const *incomplete;
};

/** If `library` is NULL, those of the program. */
struct latt_error *latt_bindings(struct latt_process *process, const char *library,
				 struct latt_bindings **ret);
/** Frees them and all that they point to. Accepts NULL. */
void latt_bindings_destroy(struct latt_bindings *bindings);

/** An SDT probe point. */
struct latt_probe {
	const char *provider, *name, *library;
	uint64_t address;
	const char *function;  /**< Demangled. */
	const char *arguments; /**< As its note has them, such as "-4@%edi 8@%rsi". */
	uint64_t semaphore;    /**< 0 for none. */
	int64_t listeners;     /**< The semaphore's value. */
};

struct latt_probes {
	size_t probe_count;
	const struct latt_probe *const *probes;
	size_t incomplete_count;
	const struct latt_gap *const *incomplete;
};

/** If `library` is NULL, those of all. */
struct latt_error *latt_probes(struct latt_process *process, const char *library,
			       struct latt_probes **ret);
/** Frees them and all that they point to. Accepts NULL. */
void latt_probes_destroy(struct latt_probes *probes);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
