/* Keeps the host out of a full launch queue.
 *
 * A thread that finds the queue full spins inside the driver with a lock that cuda-gdb needs, and after a
 * fault it would never let go. So the host waits here instead, at about the point where it would have had
 * to, and tracer asks the driver for longer queues to cover what is not counted exactly. */
#pragma once

#include "ledger/streams.h"

/* A queue has 1,024 entries and 4 MB for the data that travels in them. A graph takes an entry for each of
 * the pieces that the driver cuts it into. */
enum { QUEUE_BYTES_PER_ENTRY = 4096, ENTRIES_PER_GRAPH = 4 };

/* Call before work that takes `entries` of the queue. `stream` may be NULL. */
void pacing_admit(Stream *stream, CUstream handle, size_t entries);
