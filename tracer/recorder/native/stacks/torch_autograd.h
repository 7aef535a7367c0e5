/* PyTorch runs a backward pass on threads of its own, while the thread that asked for it waits. */
#pragma once

#include "ledger/layout.h"

/* On one of those threads, the Python stack that waits. 0 on others, and while different stacks wait. */
Ref autograd_waiting_stack(void);
