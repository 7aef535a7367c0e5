#include "base/table.h"

#include <sys/mman.h>

typedef struct TableSlot Slot;

static size_t home_of(const Table *table, uint64_t key) { return hash_with(0, key) & (table->capacity - 1); }

static Slot *slot_for(const Table *table, uint64_t key) {
    size_t index = home_of(table, key);
    while (table->slots[index].key && table->slots[index].key != key) index = (index + 1) & (table->capacity - 1);
    return &table->slots[index];
}

static COLD bool grow(Table *table) {
    Table wider = {.capacity = larger(256, table->capacity * 2), .used = table->used};
    if (!(wider.slots = map_pages(wider.capacity * sizeof(Slot)))) return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].key) *slot_for(&wider, table->slots[i].key) = table->slots[i];
    table_clear(table);
    *table = wider;
    return true;
}

uint64_t table_get(const Table *table, uint64_t key) { return table->used ? slot_for(table, key)->value : 0; }

bool table_put(Table *table, uint64_t key, uint64_t value) {
    if (!key || (table->used * 2 >= table->capacity && !grow(table))) return false;
    Slot *slot = slot_for(table, key);
    table->used += !slot->key;
    *slot = (Slot){key, value};
    return true;
}

void table_remove(Table *table, uint64_t key) {
    if (!table_get(table, key)) return;
    size_t mask = table->capacity - 1, hole = (size_t)(slot_for(table, key) - table->slots);
    /* Close the gap, so that no later key is cut off from its home. */
    for (size_t next = (hole + 1) & mask; table->slots[next].key; next = (next + 1) & mask) {
        if (((next - home_of(table, table->slots[next].key)) & mask) < ((next - hole) & mask)) continue;
        table->slots[hole] = table->slots[next];
        hole = next;
    }
    table->slots[hole] = (Slot){0};
    table->used--;
}

void table_clear(Table *table) {
    if (table->slots) munmap(table->slots, table->capacity * sizeof(Slot));
    *table = (Table){0};
}
