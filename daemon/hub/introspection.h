// org.varlink.service, through which any client can find out what we offer.
#pragma once

#include "proto/json.h"

struct json_object *introspection_info(void);
// NULL if there is no such interface.
struct json_object *introspection_describe(const char *interface);
