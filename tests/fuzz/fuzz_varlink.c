// Varlink's framing. However the bytes are cut into reads, the same messages come out, in bounded
// memory; and whatever a caller has said can be quoted in a reply that is one message again.
#include "libattach/base/scope.h"
#include "proto/varlink.h"
#include "tests/fuzz/fuzz.h"

#define LIMIT 512 // Small, so that inputs get past it.

static void require_quotable(struct json_object *message)
{
	struct varlink_call call;
	if (varlink_read_call(message, &call))
		return;
	REQUIRE(call.method && json_object_is_type(call.parameters, json_type_object));
	AUTO_JSON struct json_object *reply = json_object_new_object(), *again = NULL;
	if (!call.more)
		json_add(reply, "error", json_text(VARLINK_SERVICE ".MethodNotFound"));
	json_add(reply, "method", json_text(call.method));
	json_object_object_foreach (call.parameters, key, value) {
		json_object_object_add(reply, "parameter", json_text(key));
		json_object_object_add(reply, "text", json_text(json_object_get_string(value)));
	}
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	REQUIRE(stream);
	varlink_print_reply(stream, reply, call.more);
	REQUIRE(fclose(stream) == 0);
	struct varlink_inbox inbox = { size };
	REQUIRE(varlink_inbox_add(&inbox, text, size));
	REQUIRE(varlink_inbox_take(&inbox, &again) == VARLINK_MESSAGE);
	REQUIRE(varlink_inbox_is_empty(&inbox));
	REQUIRE(strcmp(json_member_text(json_member(again, "parameters"), "method"),
		       json_member_text(reply, "method")) == 0);
	varlink_inbox_deinit(&inbox);
}

// Writes down each message that is whole. Returns false once one has been too long.
static bool take_all(struct varlink_inbox *inbox, FILE *record)
{
	for (;;) {
		AUTO_JSON struct json_object *message = NULL;
		enum varlink_taken taken = varlink_inbox_take(inbox, &message);
		if (taken == VARLINK_INCOMPLETE || taken == VARLINK_TOO_LONG)
			return taken == VARLINK_INCOMPLETE;
		REQUIRE((taken == VARLINK_MESSAGE) ==
			json_object_is_type(message, json_type_object));
		json_print(message, record);
		if (message)
			require_quotable(message);
	}
}

// Returns what came of it, to be freed.
static char *receive(struct input input, size_t read_size)
{
	char *text;
	size_t size;
	FILE *record = open_memstream(&text, &size);
	REQUIRE(record);
	struct varlink_inbox inbox = { LIMIT };
	bool open = true;
	while (open && input.left) {
		size_t part = LESSER(read_size, input.left);
		REQUIRE(varlink_inbox_add(&inbox, input.at, part));
		REQUIRE(inbox.capacity <= LIMIT + read_size);
		input = (struct input){ input.at + part, input.left - part };
		open = take_all(&inbox, record);
	}
	fputs(!open ? "too long" : varlink_inbox_is_empty(&inbox) ? "whole" : "half", record);
	varlink_inbox_deinit(&inbox);
	REQUIRE(fclose(record) == 0);
	return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { data, size };
	size_t read_size = 1 + input_number(&input, 1);
	AUTO_FREE char *at_once = receive(input, size), *in_parts = receive(input, read_size);
	REQUIRE(strcmp(at_once, in_parts) == 0);
	return 0;
}
