/* The kernels of a cubin or of PTX, with their parameters. */
#pragma once

#include "images/cubins.h"
#include "ledger/layout.h"

typedef struct Signature {
    struct Signature *next;
    uint64_t name; /* its hash */
    uint32_t count;
    Parameter parameters[];
} Signature;

/* A list, which leaves out any kernel whose parameters are in doubt. */
Signature *signatures_in(Bytes code);
void signatures_free(Signature *list);
