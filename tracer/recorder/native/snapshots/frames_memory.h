/* Which pages of the process a snapshot holds, and reading them where any pointer may be bad. */
#pragma once

#include "base/process.h"

enum { PAGE = 4096, MAX_PAGES = 4096, MAX_REGIONS = 1 << 15, MAX_MAPS_BYTES = 4 << 20, MAX_LEADS = 1 << 13 };

typedef struct {
    uintptr_t start, end;
    uint64_t inode;
    bool is_writable, is_code, is_wanted;
} Region;

/* Starts as zero. It is large, but only what is used is ever touched. */
typedef struct {
    size_t maps_size, region_count, page_count, page_limit, lead_count;
    char maps[MAX_MAPS_BYTES]; /* the text of /proc/self/maps */
    Region regions[MAX_REGIONS];
    uint64_t addresses[MAX_PAGES];
    uint16_t slots[2 * MAX_PAGES]; /* a hash table of the pages' indices, plus one */
    uintptr_t leads[MAX_LEADS], seen[2 * MAX_LEADS];
    uintptr_t pages[MAX_PAGES][PAGE / sizeof(uintptr_t)];
} Pages;

/* False unless all of it could be read. */
bool read_safely(void *into, uintptr_t address, size_t size);

/* The stack above `sp`, the data of the modules on it, and what those and the registers lead to. */
void pages_collect(Pages *pages, uintptr_t sp, const uint64_t *registers, size_t register_count);
