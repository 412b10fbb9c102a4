// Doctor: a diagnosis as JSON.
#include "daemon/service/method.h"
#include "proto/macros.h"

static struct json_object *run(struct call *call)
{
	pid_t pid = (pid_t)json_member_int(call->request, "pid");
	struct latt_diagnosis *diagnosis;
	struct latt_error *error = latt_doctor(pid, &call->opts, &diagnosis);
	if (error)
		return reply_from_error(error);
	struct json_object *reply = json_object_new_object();
	json_add(reply, "pid", call->opts.flags & LATT_DOCTOR_TYPICAL ? NULL : json_int(pid));
	json_add(reply, "checks", json_object_new_array());
	FOR_EACH (check, diagnosis->checks, diagnosis->check_count)
		reply_add_check(reply, *check);
	struct json_object *verbs = json_add(reply, "verbs", json_object_new_array());
	FOR_EACH (verdict, diagnosis->verdicts, diagnosis->verdict_count) {
		struct json_object *object = json_append_object(verbs);
		json_add(object, "verb", json_text((*verdict)->verb));
		json_add(object, "status", json_text((*verdict)->status));
		struct json_object *causes = json_add(object, "causes", json_object_new_array());
		FOR_EACH (cause, (*verdict)->causes, (*verdict)->cause_count)
			json_object_array_add(causes, json_text((*cause)->name));
	}
	latt_diagnosis_destroy(diagnosis);
	return reply;
}

METHOD(doctor) = {
	.name = "Doctor",
	.summary = "Finds what would work on a process, and what would fix the rest.",
	.run = run,
	.traits = METHOD_OPENS,
	.parameters = {
		PARAMETERS_PROCESS,
		{ "typical", json_type_boolean, .flag = LATT_DOCTOR_TYPICAL },
	},
	.returns = "pid: ?int, checks: []object, verbs: []object",
};
