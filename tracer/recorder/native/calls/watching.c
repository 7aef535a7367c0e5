#include "calls/watching.h"

#include <pthread.h>

#include "ledger/captures.h"
#include "ledger/store.h"
#include "snapshots/frames.h"
#include "watches/device_bytes.h"
#include "watches/heap.h"
#include "watches/host_stores.h"

/* Held from before a call that can write until after it, so that a change has only one suspect. */
PER_PROCESS pthread_mutex_t one_writer;

static bool can_write(const Event *event) {
    if (event->type == EVENT_COPY) return ((const Copy *)event)->direction != TO_HOST;
    return event->type == EVENT_MEMSET || event->type == EVENT_LAUNCH || event->type == EVENT_GRAPH_LAUNCH;
}

static uint32_t key_of(const Order *order) { return (uint32_t)(order - plan_orders().begin) + 1; }

static void follow_source(Order *order, const Copy *copy) {
    uintptr_t address = copy->source + order->offset;
    if (!order->hop_count) order->hop_count = heap_hops_to(address, order->hops);
    host_stores_answer(order, address);
}

COLD void watches_before(Call *call) {
    const Event *event = call->pending;
    if (!event) return;
    if (!call->graph && !call->is_watched && can_write(event)) {
        pthread_mutex_lock(&one_writer);
        call->is_watched = true;
    }
    if (event->type == EVENT_FREE && !call->graph) device_bytes_freed(((const Free *)event)->address);
    Orders all = plan_orders();
    for (Order *order = all.begin; order < all.end; order++) {
        bool is_here = LOAD(order->at.number) == event->number;
        if (is_here && order->kind == FOLLOW_SOURCE) follow_source(order, (const Copy *)event);
        if (is_here && order->kind == KEEP_BUFFER && call->is_watched) device_bytes_keep(order, key_of(order));
        if (order->kind == WATCH_BYTES && call->is_watched) device_bytes_before(order, is_here);
    }
}

static bool is_waited_for(const Order *order, const Event *event) {
    if (order->kind != WAIT_AFTER || !event || event->graph || !(can_write(event) || event->type == EVENT_COPY)) return false;
    store_lock();
    bool is_there = !order->at.site || order->at.site == plan_site_of(event);
    store_unlock();
    return is_there;
}

/* Waiting would ruin a capture. An error is sticky, so the program's next call gets it. */
static void wait_for_stream(Order *order, CUstream stream) {
    if (!captures_hold_off()) return;
    REAL(cuStreamSynchronize)(stream);
    captures_allow();
    ADD(order->count, 1);
}

COLD void watches_after(Call *call) {
    if (call->is_watched) {
        device_bytes_after(call->pending);
        pthread_mutex_unlock(&one_writer);
    }
    Orders all = plan_orders();
    for (Order *order = all.begin; order < all.end; order++) {
        if (is_waited_for(order, call->pending)) wait_for_stream(order, call->stream);
        if (order->kind == SAVE_FRAMES && LOAD(order->at.thread) == thread_id() && !EXCHANGE(order->is_done, true))
            frames_save(key_of(order), NULL);
    }
}
