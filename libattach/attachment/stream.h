// What the public calls on an attachment see of it, whether its events come from tools or a watch.
#pragma once

#include <lateattach/lateattach.h>

// As the calls of the same names.
struct stream_ops {
	const struct latt_event *(*next)(struct latt_attachment *stream);
	void (*stop)(struct latt_attachment *stream);
	struct latt_error *(*close)(struct latt_attachment *stream);
	bool (*is_kept)(const struct latt_attachment *stream); // NULL for never.
};

// The first member of each kind's own structure.
struct latt_attachment {
	const struct stream_ops *ops;
	int fd;
	bool ended;
};
