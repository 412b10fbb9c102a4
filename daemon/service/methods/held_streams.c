// List, Subscribe and End. They are about the streams that a daemon holds, so it answers them
// itself.
#include "daemon/service/method.h"

METHOD(list) = {
	.name = "List",
	.summary = "Lists the caller's attachments and watches.",
	.returns = "streams: []object",
};

METHOD(subscribe) = {
	.name = "Subscribe",
	.summary = "Streams events from after `since`, or from a fresh replay.",
	.parameters = {
		{ "id", json_type_int, .required = true },
		{ "since", json_type_int, .counts = true },
	},
	.returns = RETURNS_STREAM ", subscription: ?int, fresh: ?bool",
};

METHOD(end) = {
	.name = "End",
	.summary = "Ends an attachment or a watch, or just one subscription to it.",
	.parameters = {
		{ "id", json_type_int, .required = true },
		{ "subscription", json_type_int, .counts = true },
	},
	.returns = "id: int, pid: int",
};
