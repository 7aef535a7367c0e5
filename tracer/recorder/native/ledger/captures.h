/* Whether a stream is being captured into a graph. Many calls of our own would ruin that. */
#pragma once

#include <stdbool.h>

void capture_begins(void);
void capture_ended(void);
bool captures_under_way(void);

/* False while a stream is being captured. Otherwise no capture begins until they are allowed again. */
bool captures_hold_off(void);
void captures_allow(void);
