/* Python stacks in the ledger. Call without the store's lock. */
#pragma once

#include "layout.h"
#include "process.h"

/* The calling thread's innermost PythonFrame, or 0. A thread of autograd's continues into the stack of
 * the thread that it works for. */
Ref python_stack(void);

/* The same, given that other thread's stack. */
Ref python_stack_within(Ref waiting, Ref *owners);

Ref python_stack_after_crash(void);
