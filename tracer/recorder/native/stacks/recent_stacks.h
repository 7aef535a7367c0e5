/* The stacks of a call, found at little cost when they were seen before. Call without the store's lock. */
#pragma once

#include "base/process.h"
#include "ledger/layout.h"

typedef struct {
    Ref native, python, owners;
} Stacks;

/* `frame` is the hook's. Unless it `needs_native`, a call that has a Python stack gets no other. */
void stacks_at(void *const *frame, bool needs_native, Stacks *stacks);
