/* Each distinct launch of the program's own kernels, with the buffers around its pointers, for the bounds check.
 * All of it runs in the history's digest.
 *
 * PID.launches is a list of entries, and an entry a list of pieces. Each of both starts with its length, in 8
 * bytes, and is padded to a multiple of 8. The pieces are a KernelCode, the kernel's name, the Launch, and the
 * GraphLaunch that ran it or nothing; then a Nearby, an Allocation and a Free for each buffer.
 * PID.tallies holds a count of 8 bytes for each reason below, and then one for each entry. */
#pragma once

#include "base/process.h"
#include "ledger/layout.h"

typedef struct {
    uint32_t offset;    /* of the pointer in the arguments */
    uint32_t is_inside; /* or else the buffer is the next on one side */
} Nearby;

enum { OF_LIBRARIES, PAST_LIMIT, IN_CHANGED_GRAPHS, LEFT_OUT_REASONS };

/* False while the event's call is still in the driver, unless there is no time to wait. */
bool feed_follow(const Event *event, bool may_wait);

void feed_write_tallies(void);

/* The process is ending: the last launch of each kernel is checked even when it is past the limit. */
void feed_finish(void);
