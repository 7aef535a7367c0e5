/* Python stacks in the ledger. Call without the store's lock. */
#pragma once

#include "base/process.h"
#include "ledger/layout.h"

/* The calling thread's innermost PythonFrame, or 0. A thread of autograd's continues into `waiting`, the
 * stack of the thread that it works for. `owners` may be NULL. */
Ref python_stack(Ref waiting, Ref *owners);
Ref python_stack_after_crash(Ref waiting);
