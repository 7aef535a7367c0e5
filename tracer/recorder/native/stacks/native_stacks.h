/* Host stacks, each written to the ledger once. Call without the store's lock. */
#pragma once

#include "base/process.h"
#include "ledger/layout.h"

enum { MAX_NATIVE_FRAMES = 64 };

Ref stack_of(const uintptr_t *return_addresses, size_t count);
