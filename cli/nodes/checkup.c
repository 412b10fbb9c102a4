#include "cli/nodes/checkup.h"

#include <lateattach/lateattach.h>
#include <string.h>

#include "cli/many/gather.h"
#include "cli/many/targets.h"
#include "cli/nodes/replies.h"
#include "cli/views/views.h"
#include "daemon/service/reply.h"
#include "libattach/base/own_program.h"
#include "libattach/base/scope.h"
#include "profile/buffer.h"
#include "proto/macros.h"

#define MAX_NAMES_SHOWN 8

bool checkup_is_for(const struct command *command)
{
	return strcmp(command->verb->name, "doctor") == 0;
}

static int gravity_of(struct json_object *entry)
{
	const char *status = json_member_text(entry, "status") ?: "";
	return strcmp(status, "ok") == 0 ? 0 : strcmp(status, "limited") == 0 ? 1 : 2;
}

// Keeps the worst entry of each name. The checks' own words name the process.
static void keep_worst(struct json_object *kept, struct json_object *entries, const char *key)
{
	FOR_EACH_JSON (entry, entries) {
		size_t at = 0;
		while (at < json_count(kept) &&
		       !json_object_equal(json_member(json_object_array_get_idx(kept, at), key),
					  json_member(entry, key)))
			at++;
		if (at == json_count(kept) ||
		    gravity_of(entry) > gravity_of(json_object_array_get_idx(kept, at)))
			json_object_array_put_idx(kept, at, json_object_get(entry));
	}
}

static void add_own_checks(struct json_object *diagnosis, size_t processes)
{
	AUTO_FREE char *program = realpath(own_program(), NULL);
	AUTO_FREE char *version = text_format("%s, as where the command was given", latt_version());
	AUTO_FREE char *count =
		text_format("%zu; each check below is that of the worst", processes);
	reply_add_check(diagnosis, &(struct latt_check){ "binary", "ok", program ?: "it runs" });
	reply_add_check(diagnosis, &(struct latt_check){ "version", "ok", version });
	reply_add_check(diagnosis,
			processes ? &(struct latt_check){ "processes", "ok", count }
				  : &(struct latt_check){ "processes", "limited",
							  "none that we can see, so one of our own "
							  "is checked; be the job's user" });
}

struct json_object *checkup_make(const struct command *command, const char *host)
{
	AUTO_JSON struct json_object *targets = NULL;
	if (targets_find(command, &targets))
		return NULL;
	AUTO_JSON struct json_object *each =
		json_count(targets) ? gather(command, targets) : gather_create();
	if (service_failed(each)) {
		message_failure(each);
		return NULL;
	}
	AUTO_JSON struct json_object *node = json_object_new_object();
	json_add(node, "origin", origin_of_node(host, json_member_text(command->selection, "job")));
	if (!json_count(targets)) {
		AUTO_JSON struct json_object *typical = command->verb->ask(command);
		gather_add(each, node, typical);
	}
	AUTO_JSON struct json_object *diagnosis = json_object_new_object();
	json_add(diagnosis, "pid", NULL);
	struct json_object *checks = json_add(diagnosis, "checks", json_object_new_array());
	struct json_object *verbs = json_add(diagnosis, "verbs", json_object_new_array());
	add_own_checks(diagnosis, json_count(targets));
	FOR_EACH_JSON (target, json_member(each, "targets")) {
		keep_worst(checks, json_member(json_member(target, "result"), "checks"), "name");
		keep_worst(verbs, json_member(json_member(target, "result"), "verbs"), "verb");
	}
	struct json_object *all = gather_create();
	gather_add(all, node, diagnosis);
	json_object_object_add(all, "failed", json_object_get(json_member(each, "failed")));
	return all;
}

// To be freed.
static char *signature_of(struct json_object *diagnosis)
{
	struct buffer text = { 0 };
	buffer_append(&text, "checks", strlen("checks"));
	FOR_EACH_JSON (check, json_member(diagnosis, "checks")) {
		AUTO_FREE char *part = text_format(" %s %d", json_member_text(check, "name") ?: "",
						   gravity_of(check));
		buffer_append(&text, part, strlen(part));
	}
	if (text.failed)
		message_out_of_memory();
	return text.data;
}

static void print_alike(FILE *stream, struct json_object *nodes)
{
	size_t count = json_count(nodes), shown = LESSER(count, MAX_NAMES_SHOWN);
	fputs(count == 1 ? "checks, on node" : "checks, on nodes", stream);
	for (size_t i = 0; i < shown; i++)
		print_known(stream, i ? ", " : " ",
			    json_member(json_object_array_get_idx(nodes, i), "origin"), "host", "");
	if (shown < count)
		fprintf(stream, " and %zu more", count - shown);
	fputs(count == 1 ? ":\n" : " (the details are of the first):\n", stream);
	view_diagnosis(stream, json_member(json_object_array_get_idx(nodes, 0), "result"));
}

void checkup_view(FILE *stream, struct json_object *all, const struct command *command)
{
	AUTO_JSON struct json_object *kinds = json_object_new_object();
	FOR_EACH_JSON (node, json_member(all, "targets")) {
		AUTO_FREE char *signature = signature_of(json_member(node, "result"));
		if (!json_member(kinds, signature))
			json_object_object_add(kinds, signature, json_object_new_array());
		json_object_array_add(json_member(kinds, signature), json_object_get(node));
	}
	struct json_object_iter kind;
	json_object_object_foreachC(kinds, kind)
	{
		print_alike(stream, kind.val);
		if (kind.entry->next)
			fputc('\n', stream);
	}
}
