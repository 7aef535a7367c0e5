/* Address ranges that do not overlap, in order. A Range is the first member of what it describes. */
#pragma once

#include "base/process.h"

typedef struct Range {
    uint64_t start, end;
    struct Range *below, *above;
} Range;

void range_insert(Range **root, Range *range);
void range_remove(Range **root, Range *range);

/* The lowest range that ends after `address`. */
Range *range_from(Range *root, uint64_t address);

/* The highest range that ends at or before `address`. */
Range *range_before(Range *root, uint64_t address);

static inline Range *range_at(Range *root, uint64_t address) {
    Range *range = range_from(root, address);
    return range && range->start <= address ? range : NULL;
}
