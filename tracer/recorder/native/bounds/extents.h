/* The buffers as they stood at the event that the digest has reached, live and freed. The program's threads
 * are further on, so their own list of buffers would not do. */
#pragma once

#include "base/ranges.h"
#include "ledger/layout.h"

typedef struct {
    Range range;
    Allocation allocation;
    Free freed; /* its type is 0 while the buffer lives */
    bool holds_tensors;
    bool serves_graphs; /* a captured launch was given some of it */
} Extent;

typedef struct {
    const Extent *inside, *below, *above;
    bool is_exact; /* the program may use no byte beyond these, and none that is freed */
} Surroundings;

void extents_follow(const Event *event);

/* False for a word that lies neither in a buffer nor close to one. */
bool extents_around(uint64_t word, bool is_captured, Surroundings *found);

/* A copy without the fields that other threads still write. */
void copy_event(void *copy, const Event *event, size_t size);
