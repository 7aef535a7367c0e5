/* The native stack of a driver call. Call without the store's lock. */
#pragma once

#include "layout.h"
#include "process.h"

/* `frame` is the hook's, and `python` is the Python stack of the same call, if any. */
Ref native_stack(void *const *frame, Ref python);
