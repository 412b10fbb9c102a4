#include "cli/trace/pack.h"

#include "libattach/base/scope.h"
#include "proto/text.h"

void pack_put_text(struct buffer *pack, const char *text)
{
	size_t plain = 0;
	while ((signed char)text[plain] > 0)
		plain++;
	pack_put(pack, text, plain);
	if (!text[plain])
		return;
	AUTO_FREE char *rest = text_escape(text + plain, false);
	if (!rest)
		message_out_of_memory();
	pack_put(pack, rest, strlen(rest));
}
