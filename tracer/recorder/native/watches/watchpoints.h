/* The processor's data watchpoints. A thread that stores to a watched address gets SIGTRAP just afterwards. */
#pragma once

#include "base/process.h"

enum { WATCHPOINTS = 4 };

/* Replaces all of a thread's. An address of 0 is unused. Returns an errno, or 0. */
int watchpoints_set(uint32_t thread, const uintptr_t *addresses, size_t size);
