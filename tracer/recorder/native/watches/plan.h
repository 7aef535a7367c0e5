/* What a watched rerun is asked to observe. ../../plan.py writes the orders and reads the answers, and the
 * two change together. Each process answers in a mapped copy of its own, which survives any ending. */
#pragma once

#include "base/process.h"
#include "ledger/layout.h"

enum { MAX_ORDERS = 256, MAX_CHANGES = 1024, MAX_HOPS = 32, MAX_TRAIL = 8 };

/* One event of the first run, found again by its call stack and its ordinal there. */
typedef struct {
    uint64_t site; /* 0 for none */
    uint64_t ordinal, earliest_number; /* the least that it can have */
    uint64_t number, thread, address;  /* in this run, once it has come; the address is an allocation's */
} Mark;

typedef struct {
    uint64_t event; /* 0 when the host wrote the bytes itself */
    uint64_t offset, changed_bytes;
    uint8_t before[8], after[8];
} Change;

/* A place that host bytes passed through. Addresses differ between runs, so it is a block's key and ordinal. */
typedef struct {
    uint64_t key, ordinal, offset;
} Hop;

typedef struct {
    Ref stack, python;
    uint32_t frames, is_copy;
} HostStore;

typedef enum {
    SAVE_FRAMES = 1, /* of the call `at` */
    KEEP_BUFFER,     /* as it is just before the call `at` */
    WATCH_BYTES,     /* of `buffer`, until just before the call `at` */
    FOLLOW_SOURCE,   /* of the copy `at`: find its hops, and watch those that an earlier run found */
    WAIT_AFTER,      /* each call from the site of `at`, or with no site every call, until its stream is idle */
} OrderKind;

typedef struct {
    uint32_t kind, host_writes; /* the host can write the buffer with no call */
    Mark at, buffer;
    uint64_t offset, size, element;
    uint8_t value[8]; /* what a source is expected to hold; what watched bytes held last */
    uint32_t is_done, error; /* an errno or a CUresult */
    uint64_t count;          /* of changes, or of the stores in `trail` */
    uint64_t hop_count;
    Hop hops[MAX_HOPS];
    HostStore trail[MAX_TRAIL];
    Change changes[MAX_CHANGES]; /* a ring */
} Order;

typedef struct {
    Order *begin, *end;
} Orders;

Orders plan_orders(void);

/* With the store's lock: the marks that stand for this event take its number. */
void plan_match(const Event *event);

/* With the store's lock. */
uint64_t plan_site_of(const Event *event);
/* A file in the run's folder, named for this process. */
int plan_create_file(const char *suffix);
