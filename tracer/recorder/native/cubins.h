/* A cubin, the ELF file that holds one GPU's code. */
#pragma once

#include "process.h"

typedef struct {
    uint8_t *start; /* to give to free(); NULL for none */
    size_t size;
} Bytes;

/* A copy with exit barriers in every function, or none. `limit` is as much as can be read. */
Bytes cubin_with_barriers(const uint8_t *cubin, size_t limit);

/* For a cubin that the function above has made. */
void cubin_list_functions(Bytes cubin, void (*visit)(const char *name, size_t length));
