/* A log of the host's blocks and of the copies between them. It is fed by libtracer_heap.so, which is
 * loaded only when a rerun follows host bytes. */
#pragma once

#include "watches/plan.h"

/* `frame` is __builtin_frame_address(0) of the function that the program called. */
EXPORT void tracer_heap_allocated(const void *block, size_t size, void *const *frame);
EXPORT void tracer_heap_freeing(const void *block);

/* Stores between these two belong to the copy. */
EXPORT void tracer_heap_copy_begins(void);
EXPORT void tracer_heap_copied(const void *to, const void *from, size_t size, void *const *frame);

/* A block that no allocator of the C library made. */
void heap_note_block(uintptr_t start, size_t size);

/* The places that the bytes now at `address` passed through, latest first. Returns how many. */
size_t heap_hops_to(uintptr_t address, Hop *hops);
