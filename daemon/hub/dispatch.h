// Deciding what becomes of a request: an answer from the hub, a refusal, or an order for a worker.
#pragma once

#include "daemon/hub/connection.h"

// It either lends the connection, or replies unless no reply is wanted.
void dispatch(struct connection *connection, struct json_object *message);
