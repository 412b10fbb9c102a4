// Flat, Callers and Callees: views of profiles that the caller sends.
#include "daemon/service/method.h"
#include "profile/merge.h"
#include "profile/question.h"

// Returns a failure, or NULL.
static struct json_object *add_all(struct profile *sum, struct json_object *request,
				   const char *key,
				   bool (*merge)(struct profile *, const struct profile *))
{
	FOR_EACH_JSON (packed, json_member(request, key)) {
		struct profile_complaint complaint = { "it measures nothing that the others do" };
		AUTO_PROFILE struct profile *profile =
			profile_unpack(json_object_get_string(packed), &complaint);
		if (!profile || !merge(sum, profile) || sum->fault)
			return reply_failure(LATT_ERROR_INVALID, "%s[%zu]: %s", key, packed_index,
					     sum->fault ?: complaint.text);
	}
	return NULL;
}

static struct json_object *answer(const struct question *question, struct json_object *request)
{
	if (!json_count(json_member(request, "profiles")))
		return reply_failure(LATT_ERROR_INVALID, "'profiles' is empty; give one at least");
	AUTO_PROFILE struct profile *sum = profile_create();
	if (!sum)
		return reply_failure(LATT_ERROR_SYSTEM, "out of memory");
	struct json_object *failure = add_all(sum, request, "profiles", profile_merge)
					      ?: add_all(sum, request, "base", profile_merge_base);
	if (failure)
		return failure;
	const char *value = json_member_text(request, "value");
	size_t type = value ? profile_find_type(sum, value) : sum->shown;
	if (type == sum->type_count)
		return reply_failure(LATT_ERROR_INVALID,
				     "the profiles have no value '%.64s'; see `types` in any view",
				     value);
	profile_choose_type(sum, type);
	AUTO_PROFILE struct profile *profile = profile_filter(sum, &question->filter);
	struct json_object *reply = profile ? profile_view(profile, &question->view) : NULL;
	return reply ?: reply_failure(LATT_ERROR_SYSTEM, "out of memory");
}

static struct json_object *view(struct json_object *request, enum profile_view_kind kind)
{
	struct question question;
	struct profile_complaint complaint;
	bool is_valid = question_init(&question, request, kind,
				      json_member_text(request, "function"), &complaint);
	question.view.max_entries = (size_t)json_member_int(request, "top");
	struct json_object *reply =
		is_valid ? answer(&question, request)
			 : reply_failure(LATT_ERROR_INVALID, "%s", complaint.text);
	question_deinit(&question);
	return reply;
}

static struct json_object *run_flat(struct call *call)
{
	return view(call->request, PROFILE_FLAT);
}

static struct json_object *run_callers(struct call *call)
{
	return view(call->request, PROFILE_CALLERS);
}

static struct json_object *run_callees(struct call *call)
{
	return view(call->request, PROFILE_CALLEES);
}

// clang-format off
#define QUESTION { "profiles", json_type_array, .required = true }, { "base", json_type_array }, \
	{ "focus", json_type_string }, { "drop", json_type_string }, \
	{ "collapse", json_type_string }, { "value", json_type_string }, { "top", json_type_int }
#define VIEW "type: string, unit: string, total: int, truncated: int, lost: int, " \
	"duration_ns: ?int, types: []object, notes: []string, base_total: ?int, " \
	"entries: []object, entry_count: int, stacks: ?[]object, stack_count: ?int"
// clang-format on

METHOD(flat) = {
	.name = "Flat",
	.summary = "Ranks the functions of profiles, each a file in base64.",
	.run = run_flat,
	.traits = METHOD_OPENS,
	.parameters = {
		QUESTION,
	},
	.returns = VIEW,
};

METHOD(callers) = {
	.name = "Callers",
	.summary = "Ranks those that call the functions that match.",
	.run = run_callers,
	.traits = METHOD_OPENS,
	.parameters = {
		QUESTION,
		{ "function", json_type_string, .required = true },
	},
	.returns = VIEW ", chosen: object",
};

METHOD(callees) = {
	.name = "Callees",
	.summary = "Ranks those that the functions that match call.",
	.run = run_callees,
	.traits = METHOD_OPENS,
	.parameters = {
		QUESTION,
		{ "function", json_type_string, .required = true },
	},
	.returns = VIEW ", chosen: object",
};
