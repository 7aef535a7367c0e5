/* A cubin, the ELF file that holds one GPU's code. */
#pragma once

#include "base/process.h"

typedef struct {
    uint8_t *start; /* to give to free(); NULL for none */
    size_t size;
} Bytes;

Bytes copy_of(Bytes bytes);

/* 0 for what is not a whole cubin. */
size_t cubin_size(const uint8_t *cubin, size_t limit);

/* A copy with exit barriers in every function, or none. `limit` is as much as can be read. */
Bytes cubin_with_barriers(const uint8_t *cubin, size_t limit);

/* In a whole cubin, the first section from `index` on whose name has the prefix. Gives the rest of the name, or NULL. */
const char *cubin_next_section(Bytes cubin, const char *prefix, size_t *index, size_t *length, Bytes *contents);

/* For a whole cubin. */
void cubin_list_functions(Bytes cubin, void (*visit)(const char *name, size_t length));
