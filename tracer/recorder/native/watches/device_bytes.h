/* Reads GPU memory between the program's calls. One thread at a time may be here. */
#pragma once

#include "watches/plan.h"

void device_bytes_keep(Order *order, uint32_t key);

/* Starts a watch whose buffer has come, and ends it at its reader. */
void device_bytes_before(Order *order, bool is_reader);

/* Credits whatever has changed in any watch to `event`. */
void device_bytes_after(Event *event);

/* The buffer's addresses may soon be another's. Any thread may call this. */
void device_bytes_freed(uint64_t address);
