// What the manual's fragments of C leave to the reader.
#pragma once

#include <lateattach/tool.h>
#include <stddef.h>

extern struct latt_tool *tool;
extern void *next_malloc;

void on_thread(struct latt_tool *tool, const struct latt_event *event, void *context);
void enter(struct latt_tool *tool, struct latt_call *call, void *context);
void leave(struct latt_tool *tool, struct latt_call *call, void *context);
void start_counters(void);
int stop_counters(void);
void *my_malloc(size_t size);
