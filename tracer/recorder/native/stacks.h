/* Host stacks, each written to the ledger once. Call without the store's lock. */
#pragma once

#include "layout.h"
#include "process.h"

enum { MAX_NATIVE_FRAMES = 64 };

Ref stack_of(const uintptr_t *return_addresses, size_t count);
