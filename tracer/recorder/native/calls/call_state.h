/* What is known of one call of a wrapped driver function, while its hook runs. */
#pragma once

#include "driver/functions.h"
#include "ledger/layout.h"
#include "stacks/recent_stacks.h"

typedef struct {
    Api api;
    void *const *frame;
    CUstream stream;
    struct Graph *graph; /* that the call adds to, instead of running */
    CUgraphNode node;    /* of that graph, where the program names it */
    Event *pending;      /* gets the call's result */
    struct Buffer *freeing;
    Stacks stacks;
    bool has_stacks, fatal_is_logged, is_inconclusive, is_watched, has_set_node;
    bool overruns; /* a copy or memset that the driver would refuse, were its buffer not guarded */
    size_t queue_entries; /* that its copies and memsets take */
} Call;
