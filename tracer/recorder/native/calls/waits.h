/* Which launches a wait for the GPU has covered. */
#pragma once

#include "calls/call.h"
#include "ledger/contexts.h"

/* The driver has been given a launch that was logged. `context` may be NULL. */
void context_count_launch(Context *context);

/* Log a wait. It shows nothing about a launch that another thread has logged, and has yet to submit. */
void contexts_log_wait(Call *call);

/* Call `wait`, a cuCtxSynchronize of either form, and note what has finished. */
CUresult context_wait(Context *context, CUresult (*wait)(CUcontext), CUcontext argument);

/* Wait a bounded time for unfinished launches, so that a fault in one is seen. */
CUresult context_settle(Call *call, Context *context);
