#include "libattach/attachment/stream.h"

int latt_attachment_fd(const struct latt_attachment *attachment)
{
	return attachment->fd;
}

const struct latt_event *latt_attachment_next(struct latt_attachment *attachment)
{
	return attachment->ops->next(attachment);
}

void latt_attachment_stop(struct latt_attachment *attachment)
{
	attachment->ops->stop(attachment);
}

bool latt_attachment_has_ended(const struct latt_attachment *attachment)
{
	return attachment->ended;
}

bool latt_attachment_is_kept(const struct latt_attachment *attachment)
{
	return attachment->ops->is_kept && attachment->ops->is_kept(attachment);
}

struct latt_error *latt_attachment_close(struct latt_attachment *attachment)
{
	return attachment ? attachment->ops->close(attachment) : NULL;
}
