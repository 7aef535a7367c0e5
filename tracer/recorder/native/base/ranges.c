/* A treap whose priorities are hashes of the addresses. */
#include "base/ranges.h"

#include "base/table.h"

static uint64_t priority(const Range *range) { return hash_with(hash_with(0, range->start), 0); }

static Range **side_for(Range *parent, const Range *range) {
    return range->start < parent->start ? &parent->below : &parent->above;
}

void range_insert(Range **root, Range *range) {
    while (*root && priority(*root) > priority(range)) root = side_for(*root, range);
    Range **below = &range->below, **above = &range->above;
    for (Range *rest = *root; rest;) {
        if (rest->start < range->start) {
            *below = rest;
            below = &rest->above;
            rest = *below;
        } else {
            *above = rest;
            above = &rest->below;
            rest = *above;
        }
    }
    *below = *above = NULL;
    *root = range;
}

void range_remove(Range **root, Range *range) {
    while (*root != range) root = side_for(*root, range);
    Range *below = range->below, *above = range->above;
    while (below && above) {
        if (priority(below) > priority(above)) {
            *root = below;
            root = &below->above;
            below = *root;
        } else {
            *root = above;
            root = &above->below;
            above = *root;
        }
    }
    *root = below ? below : above;
}

Range *range_from(Range *root, uint64_t address) {
    Range *found = NULL;
    while (root) {
        if (root->start <= address && address < root->end) return root;
        if (address < root->start) found = root;
        root = address < root->start ? root->below : root->above;
    }
    return found;
}

Range *range_before(Range *root, uint64_t address) {
    Range *found = NULL;
    for (; root; root = root->end <= address ? root->above : root->below)
        if (root->end <= address) found = root;
    return found;
}
