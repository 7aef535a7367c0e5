/* The live allocations, each of which holds its own event and those that last wrote to it. */
#pragma once

#include "base/ranges.h"
#include "ledger/layout.h"

typedef struct Buffer Buffer;

/* Whether a buffer starts at the address, and whether one holds it. */
bool buffers_has(uint64_t address);
bool buffers_hold(uint64_t address);

/* The bytes from the address to the end of its buffer; 0 outside any. */
size_t buffers_room_at(uint64_t address);

/* Whether the driver is known to wait for the GPU as it frees this buffer. */
bool buffer_free_waits(const Buffer *buffer);

/* These need the store's lock. `owner` is the context or module that takes a buffer along when it ends. */
void buffers_add(Allocation *allocation, const void *owner);
Buffer *buffer_starting_at(uint64_t address);
const Allocation *buffer_allocation_at(uint64_t address); /* of the one that holds it, or NULL */
Buffer *buffer_first_in(uint64_t start, uint64_t end);
Buffer *buffer_first_owned_from(uint64_t address, const void *owner);
uint64_t buffer_start(const Buffer *buffer);

/* So do these. A buffer that has been withdrawn must be put back, or retired with the event of its free. */
void buffer_withdraw(Buffer *buffer);
void buffer_put_back(Buffer *buffer);
void buffer_retire(Buffer *buffer, Event *freed);

/* And this, with the digest paused. The buffer's events, its writers among `recent`, and its free never go. */
void buffer_keep_for_good(Buffer *buffer, void (*recent)(void (*visit)(Event *)));

/* The rest is for the history's digest.
 * PyTorch's tensors are logged as they come, but become buffers, or cease to, only here. */
void buffers_catch_up(Event *event);

/* Let the live buffers that `event` may have written hold it, by the time that `finish` returns. */
void buffers_keep_writer(Event *event);
void buffers_finish_keeping(void);
