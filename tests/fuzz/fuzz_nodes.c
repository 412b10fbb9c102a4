// What comes through a launcher. Whatever other nodes and the launcher say around it, and however
// the bytes are cut into reads, a sound node's results come out whole.
#include "cli/nodes/hostlist.h"
#include "cli/nodes/roster.h"
#include "libattach/base/scope.h"
#include "tests/fuzz/fuzz.h"

#define VERSION "1"
#define STRANGERS 4
#define MAX_HOSTS 64
#define HELLO "{\"hello\":{\"version\":\"" VERSION "\",\"host\":\"n1\"}}"

struct scene {
	struct buffer output;
	struct envelope_header sound, strangers[STRANGERS];
	struct json_object *results; // What the sound node has said.
};

static void say(struct scene *scene, struct envelope_header *sender, const char *text)
{
	envelope_write(sender, text, strlen(text) + 1, &scene->output);
}

static void say_result(struct scene *scene, const char *bytes)
{
	AUTO_JSON struct json_object *said = json_object_new_object();
	struct json_object *result = json_add(said, "result", json_object_new_object());
	json_add(result, "text", json_text(bytes));
	json_object_array_add(scene->results, json_object_get(result));
	say(scene, &scene->sound, json_object_to_json_string(said));
}

static void act(struct scene *scene, struct input *input)
{
	char bytes[1024] = "";
	uint64_t choice = input_number(input, 1);
	size_t size = input_take(input, bytes, input_number(input, 1) * (choice & 0x80 ? 4 : 1));
	struct envelope_header *stranger = &scene->strangers[choice / 8 % STRANGERS];
	switch (choice % 8) {
	case 0:
		say_result(scene, bytes);
		break;
	case 1:
		say(scene, stranger, HELLO);
		break;
	case 2:
		say(scene, stranger, bytes);
		break;
	case 3:
		envelope_write(stranger, bytes, size, &scene->output);
		break;
	case 4: // One is cut short.
		envelope_write(stranger, bytes, size, &scene->output);
		scene->output.size -= 1 + (uint8_t)*bytes;
		buffer_append(&scene->output, "\n", 1);
		break;
	default:
		buffer_append(&scene->output, bytes, size);
	}
}

static void receive(const struct scene *scene, size_t read_size)
{
	struct roster roster = { VERSION };
	AUTO_JSON struct json_object *results = json_object_new_array();
	for (size_t at = 0; at < scene->output.size;) {
		at += roster_add(&roster, scene->output.data + at,
				 LESSER(read_size, scene->output.size - at));
		for (struct json_object *said; (said = roster_next(&roster));) {
			REQUIRE(roster.speaker->host && !roster.speaker->is_done);
			if (roster.speaker->next.sender == scene->sound.sender)
				json_object_array_add(results,
						      json_object_get(json_member(said, "result")));
			json_object_put(said);
		}
	}
	REQUIRE(json_object_equal(results, scene->results));
	const struct node *sound = roster_find(&roster, "n1");
	REQUIRE(sound && sound->is_done && !sound->fault && sound->status == 3);
	size_t busy = 0;
	FOR_EACH (node, roster.nodes, roster.count)
		busy += !(*node)->is_done;
	REQUIRE(busy == roster.busy);
	roster_deinit(&roster);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = strndup((const char *)data, size);
	AUTO_JSON struct json_object *hosts = hostlist_expand(text, MAX_HOSTS);
	REQUIRE(!hosts || (json_count(hosts) && json_count(hosts) <= MAX_HOSTS));

	struct input input = { data, size };
	size_t read_size = 1 + input_number(&input, 2);
	AUTO_JSON struct json_object *results = json_object_new_array();
	struct scene scene = { .sound = { 0x5a17c0ffee5a17 },
			       .strangers = { { 0 }, { 1 }, { 2 }, { UINT64_MAX } },
			       results };
	say(&scene, &scene.sound, HELLO);
	while (input.left)
		act(&scene, &input);
	say(&scene, &scene.sound, "{\"status\":3}");
	receive(&scene, read_size);
	buffer_deinit(&scene.output);
	return 0;
}
