#include "cli/nodes/roster.h"

#include <ctype.h>
#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/text.h"
#include "libattach/base/array.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define MAX_MESSAGE ((size_t)1 << 30)
#define MAX_DEPTH 128
#define MAX_LINE 65536 // Of a longer one, only the end can hold an envelope.
#define MAX_NOISE 300
#define MAX_HOST 255

static void keep(void *unused)
{
}

void roster_deinit(struct roster *roster)
{
	tdestroy(roster->by_sender, keep);
	FOR_EACH (node, roster->nodes, roster->count) {
		varlink_inbox_deinit(&(*node)->inbox);
		json_object_put((*node)->hello);
		free((*node)->fault);
		free(*node);
	}
	FOR_EACH (line, roster->noise, ROSTER_KEPT_LINES)
		free(*line);
	free(roster->nodes);
	json_object_put(roster->places);
	json_object_put(roster->hosts);
	buffer_deinit(&roster->line);
	*roster = (struct roster){ roster->version };
}

static void finish(struct roster *roster, struct node *node)
{
	roster->busy -= !node->is_done;
	node->is_done = true;
	varlink_inbox_deinit(&node->inbox);
}

void roster_dismiss(struct roster *roster, struct node *node, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	if (!node->is_done)
		node->fault = text_vformat(format, arguments);
	va_end(arguments);
	finish(roster, node);
}

// Returns whether the name is new to the set.
static bool enter(struct json_object **set, const char *name, const struct node *node)
{
	if (!*set)
		*set = json_object_new_object();
	return !json_object_object_get_ex(*set, name, NULL) &&
	       json_object_object_add(*set, name, json_int((int64_t)node->index)) == 0;
}

struct node *roster_find(const struct roster *roster, const char *host)
{
	struct json_object *index = json_member(roster->hosts, host);
	return index ? roster->nodes[json_object_get_int(index)] : NULL;
}

// Returns NULL if there are too many.
static struct node *add_node(struct roster *roster, uint64_t sender)
{
	if (roster->count == ROSTER_MAX_NODES)
		return NULL;
	struct node **slot = ARRAY_APPEND(roster->nodes, roster->count);
	if (!slot)
		message_out_of_memory();
	*slot = allocate(sizeof(**slot));
	**slot = (struct node){ { sender },
				roster->count - 1,
				{ MAX_MESSAGE, .max_depth = MAX_DEPTH } };
	roster->busy++;
	return *slot;
}

static int compare_senders(const void *a, const void *b)
{
	uint64_t left = ((const struct envelope_header *)a)->sender;
	uint64_t right = ((const struct envelope_header *)b)->sender;
	return COMPARE(left, right);
}

static struct node *node_of(struct roster *roster, const struct envelope_header *header)
{
	struct node **found = tfind(header, &roster->by_sender, compare_senders);
	if (found)
		return *found;
	struct node *node = add_node(roster, header->sender);
	if (node && !tsearch(node, &roster->by_sender, compare_senders))
		message_out_of_memory();
	return node;
}

static void note_absence(struct roster *roster, const char *name)
{
	AUTO_FREE char *host = strndup(name, LESSER(strcspn(name, " \r"), MAX_HOST));
	struct node *node = host && !roster_find(roster, host) ? add_node(roster, 0) : NULL;
	if (!node)
		return;
	enter(&roster->hosts, host, node);
	node->hello = json_object_new_object();
	node->host =
		json_object_get_string(json_add(node->hello, "host", json_object_new_string(host)));
	roster_dismiss(roster, node,
		       "it has no lateattach, at the path that it has here or on PATH; install "
		       "version %s there",
		       roster->version);
}

void roster_add_noise(struct roster *roster, const char *text, size_t length)
{
	bool has_words = false;
	FOR_EACH (letter, text, length)
		has_words |= isalnum((unsigned char)*letter);
	if (!has_words)
		return;
	free(roster->noise[0]);
	memmove(roster->noise, roster->noise + 1, (ROSTER_KEPT_LINES - 1) * sizeof(char *));
	roster->noise[ROSTER_KEPT_LINES - 1] = strndup(text, LESSER(length, MAX_NOISE));
}

static void take_line(struct roster *roster, const char *line, size_t length)
{
	struct envelope_header header;
	AUTO_BUFFER struct buffer bytes = { 0 };
	if (!envelope_read(line, length, &header, &bytes)) {
		const char *mark = strstr(line, ROSTER_ABSENT);
		if (mark)
			note_absence(roster, mark + strlen(ROSTER_ABSENT));
		else if (length < ENVELOPE_SIZE - 1) // A longer one is what is left of an envelope.
			roster_add_noise(roster, line, length);
		return;
	}
	struct node *node = node_of(roster, &header);
	if (!node || node->is_done)
		return;
	node->silence = 0;
	roster->speaker = node;
	if (header.count != node->next.count++)
		roster_dismiss(roster, node,
			       "a part of its reply was lost on the way; use a launcher that "
			       "passes lines on whole");
	else if (bytes.failed || !varlink_inbox_add(&node->inbox, bytes.data, bytes.size))
		message_out_of_memory();
}

size_t roster_add(struct roster *roster, const char *bytes, size_t size)
{
	struct buffer *line = &roster->line;
	size = LESSER(size, MAX_LINE - line->size);
	const char *end = memchr(bytes, '\n', size);
	buffer_append(line, bytes, end ? (size_t)(end - bytes) : size);
	if (line->failed)
		message_out_of_memory();
	if (end) {
		if (line->size)
			take_line(roster, line->data, line->size);
		line->size = 0;
	} else if (line->size == MAX_LINE) {
		memmove(line->data, line->data + MAX_LINE - ENVELOPE_SIZE, ENVELOPE_SIZE);
		line->size = ENVELOPE_SIZE;
	}
	return end ? (size_t)(end + 1 - bytes) : size;
}

static bool has_text(struct json_object *object, const char *key)
{
	return json_is_text(json_member(object, key));
}

static bool greet(struct roster *roster, struct node *node, struct json_object *hello)
{
	if (!has_text(hello, "version") || !has_text(hello, "host") ||
	    strlen(json_member_text(hello, "host")) > MAX_HOST)
		return false;
	node->hello = json_object_get(hello);
	node->host = json_member_text(hello, "host");
	enter(&roster->hosts, node->host, node);
	const char *version = json_member_text(hello, "version");
	node->is_twin = has_text(hello, "place") &&
			!enter(&roster->places, json_member_text(hello, "place"), node);
	if (node->is_twin)
		finish(roster, node);
	else if (strcmp(version, roster->version) != 0)
		roster_dismiss(roster, node,
			       "its lateattach is version %.40s, and this one %s; install the same "
			       "on both",
			       version, roster->version);
	return true;
}

struct json_object *roster_next(struct roster *roster)
{
	struct node *node = roster->speaker;
	while (node && !node->is_done) {
		AUTO_JSON struct json_object *said = NULL;
		if (varlink_inbox_take(&node->inbox, &said) == VARLINK_INCOMPLETE)
			return NULL;
		if (!node->hello && greet(roster, node, json_member(said, "hello")))
			continue;
		if (node->hello && json_member(said, "listening")) {
			node->is_listening = true;
			continue;
		}
		bool is_result = json_object_is_type(json_member(said, "result"), json_type_object);
		node->has_result |= is_result;
		if (node->hello && (is_result || has_text(said, "message")))
			return json_object_get(said);
		if (node->hello &&
		    json_object_is_type(json_member(said, "status"), json_type_int)) {
			node->status = json_member_int(said, "status");
			finish(roster, node);
		}
		roster_dismiss(roster, node, "its reply makes no sense; check its lateattach");
	}
	return NULL;
}
