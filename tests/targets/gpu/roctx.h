#pragma once

#include <stdint.h>

int roctxRangePushA(const char *message);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *message);
void roctxRangeStop(uint64_t range);
void roctxMarkA(const char *message);
