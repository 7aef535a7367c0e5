#include "guards/addresses.h"

#include <pthread.h>
#include <stdlib.h>

/* Addresses hold no memory, but a process has only 128 TB of them. */
static const uint64_t RESERVATION_BYTES = 4ULL << 30, QUARANTINE_BYTES = 8ULL << 40;

struct Reservation {
    CUdeviceptr start;
    uint64_t size, used, holders;
    Reservation *newer;
};

PER_PROCESS pthread_mutex_t lock;
PER_PROCESS Reservation *current, *oldest, *newest; /* the last two are of the quarantine */
PER_PROCESS uint64_t quarantined;

static void free_oldest(void) {
    Reservation *freed = oldest;
    if (!(oldest = freed->newer)) newest = NULL;
    quarantined -= freed->size;
    REAL(cuMemAddressFree)(freed->start, freed->size);
    free(freed);
}

static void release(Reservation *reservation) {
    if (!reservation || --reservation->holders) return;
    *(newest ? &newest->newer : &oldest) = reservation;
    newest = reservation;
    quarantined += reservation->size;
    while (quarantined > QUARANTINE_BYTES) free_oldest();
}

static void reserve(size_t size) {
    Reservation *fresh = malloc(sizeof *fresh);
    if (!fresh) return;
    *fresh = (Reservation){.size = larger(size, RESERVATION_BYTES), .holders = 1};
    while (REAL(cuMemAddressReserve)(&fresh->start, fresh->size, 0, 0, 0)) {
        if (!oldest) {
            free(fresh);
            return;
        }
        free_oldest();
    }
    release(current);
    current = fresh;
}

static bool has_room(size_t size) { return current && size <= current->size - current->used; }

uint64_t addresses_take(size_t size, Reservation **from) {
    uint64_t start = 0;
    pthread_mutex_lock(&lock);
    if (!has_room(size)) reserve(size);
    if (has_room(size)) {
        start = current->start + current->used;
        current->used += size;
        current->holders++;
        *from = current;
    }
    pthread_mutex_unlock(&lock);
    return start;
}

void addresses_retire(Reservation *from) {
    pthread_mutex_lock(&lock);
    release(from);
    pthread_mutex_unlock(&lock);
}
