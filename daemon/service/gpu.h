// A GPU's state as JSON.
#pragma once

#include <lateattach/lateattach.h>

#include "proto/json.h"

struct json_object *json_from_gpu(const struct latt_gpu *gpu);
void reply_describe_queue(struct json_object *object, const struct latt_gpu_queue *queue);
