#include "watches/device_bytes.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ledger/captures.h"
#include "ledger/contexts.h"
#include "ledger/holds.h"

typedef struct {
    Event *changers[MAX_CHANGES]; /* held, so that the ledger keeps them */
    bool missed_a_call;
    uint8_t bytes[]; /* as they were last seen, then room for a new reading */
} Watch;

PER_PROCESS Watch *watches[MAX_ORDERS];

static Watch **watch_of(const Order *order) { return &watches[(size_t)(order - plan_orders().begin) % MAX_ORDERS]; }

/* Waiting for the GPU would ruin a capture, so none may be under way. */
static CUresult read_settled(void *to, uint64_t from, size_t size, bool *has_waited) {
    if (!captures_hold_off()) return CUDA_ERROR_NOT_READY;
    CUresult result = *has_waited ? CUDA_SUCCESS : REAL(cuCtxSynchronize)();
    if (result == CUDA_SUCCESS) result = REAL(cuMemcpyDtoH_v2)(to, from, size);
    captures_allow();
    *has_waited = true;
    return result;
}

void device_bytes_keep(Order *order, uint32_t key) {
    char suffix[24];
    snprintf(suffix, sizeof suffix, "%u.bytes", key);
    int file = order->buffer.address ? plan_create_file(suffix) : -1;
    if (file < 0) return;
    void *bytes = map_pages(order->size);
    order->is_done = bytes && !read_settled(bytes, order->buffer.address + order->offset, order->size, &(bool){false}) &&
                     write(file, bytes, order->size) == (ssize_t)order->size;
    if (bytes) munmap(bytes, order->size);
    close(file);
}

static void record_change(Order *order, Watch *watch, Event *event) {
    const uint8_t *before = watch->bytes, *after = before + order->size;
    Change change = {.event = event ? event->number : 0};
    for (size_t at = order->size; at--;)
        if (before[at] != after[at]) change.offset = at - at % order->element, change.changed_bytes++;
    size_t shown = smaller(order->element, order->size - change.offset), slot = order->count % MAX_CHANGES;
    memcpy(change.before, before + change.offset, shown);
    memcpy(change.after, after + change.offset, shown);
    event_release(watch->changers[slot]);
    watch->changers[slot] = event_hold(event);
    order->changes[slot] = change;
    STORE(order->count, order->count + 1);
}

static void look(Order *order, Event *suspect, bool is_first, bool *has_waited) {
    Watch *watch = *watch_of(order);
    uint8_t *now = watch->bytes + order->size;
    CUresult result = read_settled(now, order->buffer.address + order->offset, order->size, has_waited);
    watch->missed_a_call = result == CUDA_ERROR_NOT_READY;
    if (result != CUDA_SUCCESS) {
        order->error = watch->missed_a_call && !is_first ? 0 : (uint32_t)result;
        return;
    }
    if (!is_first && memcmp(watch->bytes, now, order->size)) record_change(order, watch, suspect);
    memcpy(watch->bytes, now, order->size);
    memcpy(order->value, now, smaller(sizeof order->value, order->size));
}

static bool is_on(const Order *order) {
    return order->kind == WATCH_BYTES && LOAD(order->buffer.number) && !order->is_done && !order->error;
}

void device_bytes_before(Order *order, bool is_reader) {
    Watch **watch = watch_of(order);
    if (!is_on(order) || (!*watch && captures_under_way())) return;
    bool is_first = !*watch;
    if (is_first && !(*watch = map_pages(sizeof **watch + 2 * order->size))) order->error = CUDA_ERROR_OUT_OF_MEMORY;
    else if (is_first || order->host_writes || (*watch)->missed_a_call) look(order, NULL, is_first, &(bool){false});
    order->is_done = is_reader && !order->error;
}

void device_bytes_after(Event *event) {
    bool has_waited = false;
    for (Orders left = plan_orders(); left.begin < left.end; left.begin++) {
        Watch *watch = is_on(left.begin) ? *watch_of(left.begin) : NULL;
        if (watch) look(left.begin, watch->missed_a_call ? NULL : event, false, &has_waited);
    }
}

void device_bytes_freed(uint64_t address) {
    for (Orders left = plan_orders(); left.begin < left.end; left.begin++)
        if (is_on(left.begin) && left.begin->buffer.address == address) STORE(left.begin->is_done, true);
}
