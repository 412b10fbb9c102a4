// An order is texts that each end in a NUL, in base64. The version is first in every version.
#include "cli/nodes/order.h"

#include <stdlib.h>
#include <string.h>

#include "cli/message.h"
#include "proto/macros.h"

enum {
	VERSION,
	DIRECTORY,
	TASK,
	DETAIL,
	LAUNCHER,
	BEAT,
	VERB
};

char *order_write(const struct order *order)
{
	char beat[16], task[] = { (char)order->task, '\0' };
	snprintf(beat, sizeof(beat), "%d", order->beat_ms);
	const char *head[VERB] = {
		[VERSION] = order->version,
		[DIRECTORY] = order->directory,
		[TASK] = task,
		[DETAIL] = order->detail,
		[LAUNCHER] = order->is_own_launcher ? "own" : "",
		[BEAT] = beat,
	};
	AUTO_BUFFER struct buffer plain = { 0 };
	for (int i = 0; i < VERB + order->argc; i++) {
		const char *text = i < VERB ? head[i] : order->argv[i - VERB];
		buffer_append(&plain, text, strlen(text) + 1);
	}
	struct buffer word = { 0 };
	buffer_to_base64(&plain, &word);
	if (word.failed)
		message_out_of_memory();
	return word.data;
}

bool order_read(const char *word, const char *version, struct order *ret)
{
	*ret = (struct order){ 0 };
	struct buffer *plain = &ret->storage;
	size_t offset;
	if (!buffer_from_base64(word, plain, &offset) || plain->failed || !plain->size ||
	    strcmp(plain->data, version) != 0)
		return false;
	char **texts = ret->argv = allocate((plain->size + 1) * sizeof(*texts));
	int count = 0;
	for (char *text = plain->data; text < plain->data + plain->size; text += strlen(text) + 1)
		texts[count++] = text;
	if (count <= VERB)
		return false;
	ret->version = texts[VERSION];
	ret->directory = texts[DIRECTORY];
	ret->task = (enum order_task)(*texts[TASK]);
	ret->detail = texts[DETAIL];
	ret->is_own_launcher = *texts[LAUNCHER];
	ret->beat_ms = (int)strtol(texts[BEAT], NULL, 10);
	ret->argc = count - VERB;
	memmove(texts, texts + VERB, (size_t)(ret->argc + 1) * sizeof(*texts));
	return ret->beat_ms > 0;
}

void order_deinit(struct order *order)
{
	free(order->argv);
	buffer_deinit(&order->storage);
}
