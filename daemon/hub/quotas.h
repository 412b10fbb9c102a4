// The limits on each user's streams.
#pragma once

#include "daemon/hub/orders.h"

// Whether the order may make one more. Returns a failure, or NULL.
struct json_object *quotas_check_stream(const struct hub *hub, const struct order *order,
					const struct identity *identity);
