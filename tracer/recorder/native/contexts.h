/* The program's CUDA contexts, and whether each has launches that nobody has waited for. */
#pragma once

#include "call.h"

enum { MAX_CONTEXTS = 256 };

typedef struct {
    CUcontext handle; /* NULL in an unused entry */
    CUdevice device;
    uint64_t launched, finished;
    CUstream own_stream; /* for poison and slack checks; it never waits for the program's streams */
} Context;

Context *context_current(void); /* NULL without one */
Context *context_find(CUcontext handle);
Context *context_at(size_t index); /* NULL for an unused entry */
void context_forget(Context *context);

/* Call `wait`, a cuCtxSynchronize of either form, and note what has finished. */
CUresult context_wait(Context *context, CUresult (*wait)(CUcontext), CUcontext argument);

/* Wait a bounded time for unfinished launches, so that a fault in one is seen. */
CUresult context_settle(Call *call, Context *context);

/* Copy the current context's stack and heap limits into the ledger. */
void context_read_limits(void);

static inline CUdevice context_device(const Context *context) { return context ? context->device : 0; }
