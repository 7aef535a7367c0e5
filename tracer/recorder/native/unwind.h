/* Return addresses of the calling thread, innermost first. */
#pragma once

#include <ucontext.h>

#include "process.h"

/* `frame` is __builtin_frame_address(0) of a hook: the first address is in the hook's caller.
 * `up_to_python` allows stopping at the interpreter, whose own frames say nothing beside a Python stack. */
size_t unwind_from_hook(void *const *frame, bool up_to_python, uintptr_t *addresses, size_t capacity);

/* For a signal handler. The first address is one past the interrupted instruction's start. */
size_t unwind_from_signal(const ucontext_t *context, uintptr_t *addresses, size_t capacity);
