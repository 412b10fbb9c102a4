#include "cli/labels/in_trace.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "cli/labels/record.h"
#include "cli/trace/fields.h"
#include "proto/macros.h"

#define FIRST_ALIAS (1 << 22) // PID_MAX_LIMIT

struct player {
	size_t place; // These two are the key.
	int64_t pid;
	int64_t shown_pid;
	struct json_object *labels; // Or NULL.
	int64_t events, start_ns, end_ns;
};

struct cast {
	struct timeline *timeline;
	int64_t epoch_offset_ns;
	void *players; // A tree.
	struct player *last;
	struct json_object *hosts;   // From each id that is shown, to the host that has it.
	struct json_object *aliases; // From "PID HOST".
	int64_t next_alias;
	struct latt_field fields[LATT_MAX_FIELDS];
	char own_pid[24];
};

struct cast *cast_create(struct timeline *timeline, int64_t epoch_offset_ns)
{
	struct cast *cast = allocate(sizeof(*cast));
	*cast = (struct cast){ timeline, epoch_offset_ns, .hosts = json_object_new_object(),
			       .aliases = json_object_new_object(), .next_alias = FIRST_ALIAS };
	return cast;
}

static void end_span(const struct cast *cast, struct player *player)
{
	if (!cast->timeline || !player->events)
		return;
	const char *value = json_member_text(player->labels, timeline_key(cast->timeline));
	timeline_add_amount(cast->timeline, value, player->events);
	if (player->end_ns)
		timeline_add_span(cast->timeline, value, player->start_ns + cast->epoch_offset_ns,
				  fields_clamp_time(player->end_ns) + cast->epoch_offset_ns);
	player->events = player->end_ns = 0;
}

static void visit_player(const void *node, VISIT visit, void *cast)
{
	if (visit == postorder || visit == leaf)
		end_span(cast, *(struct player *const *)node);
}

static void destroy_player(void *player)
{
	json_object_put(((struct player *)player)->labels);
	free(player);
}

void cast_destroy(struct cast *cast)
{
	twalk_r(cast->players, visit_player, cast);
	tdestroy(cast->players, destroy_player);
	json_object_put(cast->hosts);
	json_object_put(cast->aliases);
	free(cast);
}

static int compare_players(const void *left, const void *right)
{
	const struct player *a = left, *b = right;
	return COMPARE(a->place, b->place) ?: COMPARE(a->pid, b->pid);
}

static struct player *find_player(struct cast *cast, size_t place, int64_t pid)
{
	struct player key = { place, pid, pid };
	if (cast->last && compare_players(cast->last, &key) == 0)
		return cast->last;
	struct player *const *node = tfind(&key, &cast->players, compare_players);
	if (node)
		return cast->last = *node;
	cast->last = memcpy(allocate(sizeof(key)), &key, sizeof(key));
	if (!tsearch(cast->last, &cast->players, compare_players))
		message_out_of_memory();
	return cast->last;
}

// Returns whether the id is free for that host, and then takes it.
static bool claim(struct cast *cast, int64_t pid, const char *host)
{
	char key[24];
	snprintf(key, sizeof(key), "%ld", pid);
	if (!json_member(cast->hosts, key))
		json_object_object_add(cast->hosts, key, json_object_new_string(host));
	return strcmp(json_member_text(cast->hosts, key), host) == 0;
}

static int64_t pid_to_show(struct cast *cast, int64_t pid, const char *host)
{
	// One that has an alias from an earlier merging may meet another's.
	if (pid < FIRST_ALIAS && claim(cast, pid, host))
		return pid;
	char key[128];
	snprintf(key, sizeof(key), "%ld %s", pid, host);
	if (!json_member(cast->aliases, key))
		json_object_object_add(cast->aliases, key, json_int(cast->next_alias++));
	return json_member_int(cast->aliases, key);
}

static void add_own_pid(struct cast *cast, struct latt_event *event)
{
	size_t count = LESSER(event->record.field_count, LATT_MAX_FIELDS - 1);
	memcpy(cast->fields, event->record.fields, count * sizeof(*cast->fields));
	snprintf(cast->own_pid, sizeof(cast->own_pid), "%ld", event->pid);
	cast->fields[count] =
		(struct latt_field){ "pid", LATT_FIELD_STRING, .string = cast->own_pid };
	event->record.fields = cast->fields;
	event->record.field_count = count + 1;
}

static void take_labels(struct cast *cast, struct player *player, struct json_object *labels,
			struct latt_event *event)
{
	end_span(cast, player);
	json_object_put(player->labels);
	player->labels = labels;
	if (cast->timeline) {
		json_object_object_foreach (labels, key, unused) {
			(void)unused;
			timeline_offer_key(cast->timeline, key);
		}
	}
	const char *host = json_member_text(labels, "host");
	if (!host)
		return;
	player->shown_pid = pid_to_show(cast, player->pid, host);
	if (player->shown_pid != player->pid && !json_member(labels, "pid"))
		add_own_pid(cast, event);
}

static void extend_span(struct player *player, const struct latt_event *event)
{
	player->events++;
	if (event->replayed || event->time_ns == LATT_UNKNOWN)
		return;
	int64_t start_ns = fields_clamp_time(event->time_ns);
	int64_t duration_ns = fields_is_span(event->kind) ? fields_number(event, "duration_ns") : 0;
	player->start_ns = player->end_ns ? LESSER(player->start_ns, start_ns) : start_ns;
	player->end_ns = GREATER(player->end_ns, start_ns + fields_clamp_time(duration_ns));
}

void cast_take(struct cast *cast, size_t place, struct latt_event *event)
{
	struct player *player = find_player(cast, place, event->pid);
	struct json_object *labels = labels_of_event(event);
	if (labels)
		take_labels(cast, player, labels, event);
	else if (cast->timeline)
		extend_span(player, event);
	event->pid = player->shown_pid;
}
