// A value of latt_print() in its two forms: JSON for programs, and C's notation for people.
#pragma once

#include <lateattach/lateattach.h>

#include "proto/json.h"

struct json_object *value_to_json(const struct latt_value *value);
struct json_object *value_to_text(const struct latt_value *value, bool hex);
