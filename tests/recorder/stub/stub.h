/* A stand-in for libcuda.so.1. Device memory is host memory, and work waits in a queue until something
 * synchronises, so that a fault surfaces late, as it does on a GPU. */
#pragma once

#include "driver/cuda_types.h"

#define WRAPPED(symbol, api, since, parameters) CUresult symbol parameters;
#define STREAMED(symbol, suffix, api, since, parameters) CUresult symbol parameters, symbol##suffix parameters;
#define CALLED WRAPPED
#include "driver/entry_points.def"
#undef WRAPPED
#undef STREAMED
#undef CALLED

CUresult cuGraphCreate(CUgraph *graph, unsigned flags);

/* The CUDA runtime's wrapper of a fat binary. */
typedef struct {
    unsigned magic, version;
    const void *fatbin, *const *parts;
} StubWrapper;

char *stub_read_file(const char *path, size_t *size);

/* A kernel from a loaded cubin has its real parameters, and launching it does nothing.
 * One made here is `name(char *base, int offset, char value)`. "poke" stores the value at base + offset,
 * and "spin" never ends. "lone" is a "poke" whose fault an armed driver notices only at the next launch.
 * `as_library_kernel` makes a CUkernel, which the cuFunc functions refuse. */
CUfunction stub_kernel(const char *name, int as_library_kernel);

/* Make `handle` stand for another kernel, as the driver may after an unload. */
void stub_rename(CUfunction handle, const char *name);

/* Let "spin" end. */
void stub_end_spin(void);
void stub_crash_in_own_thread(void);

/* A context on device 0. Threads start with the primary context of device 1. */
CUcontext stub_other_context(void);

typedef struct {
    long waits, mapped_bytes, reserved_ranges, used_bytes, access_grants, broken_captures, unmaps;
    long peer_copies, probes, filled_queue;
    CUgraphNode captured_node; /* made anew whenever a capture is asked for its last node */
} StubState;

StubState *stub_state(void);
