/* The program's CUDA contexts, and whether each has launches that nobody has waited for. */
#pragma once

#include "driver/functions.h"

enum { MAX_CONTEXTS = 256 };

typedef struct {
    CUcontext handle; /* NULL in an unused entry */
    CUdevice device;
    uint64_t launched, finished;
    CUstream own_stream; /* for poison and slack checks; it never waits for the program's streams */
    bool stalled;        /* that stream has work that did not finish in time */
    uint64_t life;       /* tells it from the contexts that had this entry before */

    /* For probes.c. An epoch lasts from one wait for the whole context to the next. */
    CUfunction probe;
    bool probe_was_tried;
    uint64_t epoch, unprobed_streams;
} Context;

typedef struct {
    CUstreamCaptureMode capture_mode;
    bool pushed;
} Visit;

Context *context_current(void); /* NULL without one */
Context *context_find(CUcontext handle);
Context *context_on(CUdevice device); /* the first that was seen there, or NULL */
Context *context_at(size_t index); /* NULL for an unused entry */
void context_forget(Context *context);
uint64_t contexts_launched(void); /* in all of them */

/* Make `context` current, unless it is NULL, and keep our calls from ruining another thread's capture. */
Visit context_visit(Context *context);
void context_end_visit(Visit visit);

/* Ask a stream or an event until it is ready, or the time is up. The driver has no such wait. */
CUresult poll_until_ready(CUresult (*query)(void *), void *handle, uint64_t limit_ns);

/* Copy the current context's stack and heap limits into the ledger. */
void context_read_limits(void);

/* 90 for sm_90, and 0 where there is no such GPU. */
int device_architecture(CUdevice device);

static inline CUdevice context_device(const Context *context) { return context ? context->device : 0; }
