/* A hash table from non-zero 64-bit keys to non-zero values. All zero is an empty table. */
#pragma once

#include "base/process.h"

typedef struct {
    struct TableSlot {
        uint64_t key, value;
    } *slots;
    size_t capacity, used;
} Table;

uint64_t table_get(const Table *table, uint64_t key);
bool table_put(Table *table, uint64_t key, uint64_t value); /* false when out of memory */
void table_remove(Table *table, uint64_t key);
void table_clear(Table *table);

static inline uint64_t hash_with(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static inline uint64_t hash_of(const void *bytes, size_t size) {
    uint64_t hash = size + 1;
    for (size_t i = 0; i < size; i++) hash = hash_with(hash, ((const uint8_t *)bytes)[i]);
    return hash;
}
