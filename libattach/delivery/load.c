// latt_load(): a plain library, with no agent.
#include <string.h>

#include "libattach/base/opts.h"
#include "libattach/delivery/deliver.h"
#include "proto/macros.h"

static struct latt_error *load(struct visit *visit, struct plan *plan, const char *path,
			       struct delivery *ret)
{
	TRY(plan_init(plan, &visit->loader, path));
	TRY(visit_begin(visit));
	return deliver(visit, plan, 0, ret);
}

struct latt_error *latt_load(struct latt_process *process, const char *path,
			     const struct latt_opts *given, struct latt_load_result *result)
{
	struct latt_opts opts;
	TRY(opts_read(given, LATT_ASSUME_SECCOMP_OK, &opts));
	if (!path || (result && result->size < sizeof(result->size)))
		return error_create(LATT_ERROR_INVALID,
				    "latt_load() needs a path, and the result's size; set both");
	struct visit visit;
	struct plan plan = { 0 };
	struct delivery delivery = { 0 };
	struct latt_error *error = visit_init(&visit, process, &opts, VISIT_TO_LOAD);
	if (!error)
		error = load(&visit, &plan, path, &delivery);
	plan_deinit(&plan);
	error = visit_find_cause(&visit, error);
	visit_deinit(&visit);
	if (error || !result)
		return error;
	struct latt_load_result whole = { result->size, delivery.bias, visit.hold_ns,
					  delivery.by_memfd, delivery.already_loaded };
	memset(result, 0, whole.size);
	memcpy(result, &whole, LESSER(whole.size, sizeof(whole)));
	return NULL;
}
