/* Return addresses of the calling thread, innermost first. */
#pragma once

#include <ucontext.h>

#include "stacks/native_stacks.h"

typedef struct {
    uintptr_t addresses[MAX_NATIVE_FRAMES];
    uintptr_t places[MAX_NATIVE_FRAMES]; /* where on the stack each was found */
    size_t count;
    bool has_places;
} Walked;

/* `frame` is __builtin_frame_address(0) of a hook: the first address is in the hook's caller.
 * `up_to_python` allows stopping at the interpreter, whose own frames say nothing beside a Python stack. */
void unwind_from_hook(void *const *frame, bool up_to_python, Walked *walked);

/* For a signal handler. The first address is one past the interrupted instruction's start. */
void unwind_from_signal(const ucontext_t *context, Walked *walked);
