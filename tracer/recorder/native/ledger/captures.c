#include "ledger/captures.h"

#include "base/process.h"

enum { HOLD_OFF_LIMIT_NS = 1000000000 };

HOT_STATE int captures;
PER_PROCESS int holding_off;

/* The wait has a limit, as the thread that holds us off may be waiting for a kernel that needs this one. */
void capture_begins(void) {
    ADD(captures, 1);
    for (uint64_t deadline = now_ns() + HOLD_OFF_LIMIT_NS; ADD(holding_off, 0) && now_ns() < deadline;) sleep_us(20);
}

bool captures_hold_off(void) {
    ADD(holding_off, 1);
    if (!captures_under_way()) return true;
    captures_allow();
    return false;
}

void captures_allow(void) { ADD(holding_off, -1); }
bool captures_under_way(void) { return LOAD(captures) > 0; }

/* A capture may have begun in a function that is newer than the recorder, and not have been counted. */
void capture_ended(void) {
    for (int count; (count = LOAD(captures)) > 0 && !REPLACE(captures, count, count - 1);) continue;
}
