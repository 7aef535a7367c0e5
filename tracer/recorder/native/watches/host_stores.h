/* Watches the hops that an earlier run found, and keeps for each the stores that brought the value there. */
#pragma once

#include "watches/plan.h"

void host_stores_prepare(void);
void host_stores_allocated(uint32_t key, uint32_t ordinal, uintptr_t block);
void host_stores_freeing(uintptr_t block);
void host_stores_copy_begins(void);
void host_stores_copied(uintptr_t to, uintptr_t from, size_t size, void *const *frame);

/* The program is about to copy the order's value from `address` to the GPU. */
void host_stores_answer(Order *order, uintptr_t address);
