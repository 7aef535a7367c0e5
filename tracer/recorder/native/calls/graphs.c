#include "calls/graphs.h"

#include <stdlib.h>

#include "base/table.h"
#include "ledger/captures.h"
#include "ledger/holds.h"
#include "ledger/store.h"

/* A program may destroy a graph while it still runs, so the latest to go are kept a little longer. */
enum { LINGERING = 16, MAX_DEPTH = 64 };

/* An event, a graph that is included, or just the name of a captured node. */
typedef struct Part {
    struct Part *next;
    CUgraphNode node;
    Event *event;
    struct Part *batch; /* the node's other events */
    Graph *graph;
    uint64_t as_of;
} Part;

struct Graph {
    uint32_t id, holders;
    Part *contents, *included;
    const Graph *source; /* of an executable graph or a clone; among those included */
    Event *last_launch;
};

PER_PROCESS Table by_handle, by_node, node_parts;
PER_PROCESS Graph *lingering[LINGERING];
PER_PROCESS uint32_t last_id, destroyed;

uint32_t graphs_id(const Graph *graph) { return graph ? graph->id : 0; }

static uint64_t part_key(const Graph *graph, CUgraphNode node) { return hash_with(hash_with(1, graph->id), (uintptr_t)node); }

static Part *add_part(Part **list, Part part) {
    Part *added = malloc(sizeof *added);
    if (!added) return NULL;
    part.next = *list;
    *added = part;
    return *list = added;
}

static Graph *find_or_add(void *handle) {
    Graph *graph = (Graph *)table_get(&by_handle, (uintptr_t)handle);
    if (graph || !handle || !(graph = malloc(sizeof *graph))) return graph;
    *graph = (Graph){.id = ++last_id, .holders = 1};
    table_put(&by_handle, (uintptr_t)handle, (uintptr_t)graph);
    return graph;
}

static void release(Graph *graph);

static void release_parts(Graph *graph, Part *part) {
    for (Part *next; part; part = next) {
        next = part->next;
        if (table_get(&by_node, (uintptr_t)part->node) == (uintptr_t)graph) table_remove(&by_node, (uintptr_t)part->node);
        release_parts(graph, part->batch);
        if (part->node) table_remove(&node_parts, part_key(graph, part->node));
        event_release(part->event);
        release(part->graph);
        free(part);
    }
}

static void release(Graph *graph) {
    if (!graph || --graph->holders) return;
    release_parts(graph, graph->contents);
    release_parts(graph, graph->included);
    event_release(graph->last_launch);
    free(graph);
}

Graph *graphs_for(void *handle) {
    store_lock();
    Graph *graph = find_or_add(handle);
    store_unlock();
    return graph;
}

Graph *graphs_owning(CUgraphNode node) {
    store_lock();
    Graph *graph = (Graph *)table_get(&by_node, (uintptr_t)node);
    store_unlock();
    return graph;
}

static Part *included_for(const Graph *graph, CUgraphNode node) {
    Part *part = node ? graph->included : NULL;
    while (part && part->node != node) part = part->next;
    return part;
}

void graphs_include(Graph *whole, CUgraphNode node, CUgraph part, Inclusion inclusion) {
    store_lock();
    Graph *included = find_or_add(part);
    Part *place = whole && included ? included_for(whole, node) ?: add_part(&whole->included, (Part){.node = node}) : NULL;
    if (place) {
        included->holders++;
        release(place->graph);
        place->graph = included;
        place->as_of = inclusion == AS_COPY ? store_header()->events : UINT64_MAX;
        if (!node && inclusion == AS_COPY) whole->source = included;
    }
    store_unlock();
}

void graphs_destroyed(void *handle) {
    store_lock();
    Graph *graph = (Graph *)table_get(&by_handle, (uintptr_t)handle);
    table_remove(&by_handle, (uintptr_t)handle);
    if (graph) {
        Graph **place = &lingering[destroyed++ % LINGERING];
        release(*place);
        *place = graph;
    }
    store_unlock();
}

static Part *part_for(Graph *graph, CUgraphNode node) {
    Part *part = node ? (Part *)table_get(&node_parts, part_key(graph, node)) : NULL;
    if (!part && !(part = add_part(&graph->contents, (Part){.node = node}))) return NULL;
    if (!node) return part;
    table_put(&node_parts, part_key(graph, node), (uintptr_t)part);
    /* An executable graph is updated through the nodes of its source, which is the older of the two. */
    bool is_update = graph->source && table_get(&node_parts, part_key(graph->source, node));
    if (!is_update) table_put(&by_node, (uintptr_t)node, (uintptr_t)graph);
    return part;
}

COLD void graphs_keep(Call *call) {
    Part *part = part_for(call->graph, call->node);
    if (part && call->has_set_node) part = add_part(&part->batch, (Part){0});
    call->has_set_node = call->node;
    if (!part) return;
    release_parts(call->graph, part->batch);
    part->batch = NULL;
    event_release(part->event);
    part->event = event_hold(call->pending);
}

void graphs_note_node(const Call *call) {
    store_lock();
    if (call->node) part_for(call->graph, call->node);
    store_unlock();
}

COLD void graphs_name_captured(const Call *call) {
    CUstreamCaptureStatus status;
    cuuint64_t id;
    const CUgraphNode *last = NULL;
    size_t count = 0;
    if (call->node || !call->pending || call->pending->type == EVENT_GRAPH_EDGES) return;
    if (!REAL(cuStreamGetCaptureInfo_v2)(call->stream, &status, &id, NULL, &last, &count) && count == 1)
        STORE(call->pending->node, graphs_node_id(*last));
}

static void list(const Graph *executable, const Graph *graph, uint64_t as_of, GraphLaunch *launch, int depth) {
    if (launch->count == MAX_REPLAYED_GRAPHS || depth == MAX_DEPTH) return;
    launch->graphs[launch->count++] = (ReplayedGraph){.as_of = as_of, .graph = graph->id};
    for (const Part *part = graph->included; part; part = part->next)
        if (graph == executable || !included_for(executable, part->node))
            list(executable, part->graph, smaller(as_of, part->as_of), launch, depth + 1);
}

Graph *graphs_list_replayed(CUgraphExec executable, GraphLaunch *draft) {
    draft->count = 0;
    store_lock();
    Graph *graph = (Graph *)table_get(&by_handle, (uintptr_t)executable);
    if (graph) list(graph, graph, store_header()->events, draft, 0);
    store_unlock();
    return graph;
}

void graphs_keep_launch(Graph *graph, Event *launch) {
    if (!graph) return;
    store_lock();
    event_release(graph->last_launch);
    graph->last_launch = event_hold(launch);
    store_unlock();
}

void graphs_learn_nodes(CUgraph handle) {
    size_t count = 0;
    if (!handle || REAL(cuGraphGetNodes)(handle, NULL, &count) || !count) return;
    CUgraphNode *nodes = malloc(count * sizeof *nodes);
    if (nodes && !REAL(cuGraphGetNodes)(handle, nodes, &count)) {
        store_lock();
        Graph *graph = find_or_add(handle);
        for (size_t i = 0; graph && i < count; i++) part_for(graph, nodes[i]);
        store_unlock();
    }
    free(nodes);
}

Graph *graphs_capturing(CUstream stream) {
    CUstreamCaptureStatus status;
    cuuint64_t id;
    CUgraph handle = NULL;
    /* The legacy stream cannot be captured, and asking about it during a capture is an error. */
    if (!captures_under_way() || !stream || stream == CU_STREAM_LEGACY) return NULL;
    if (REAL(cuStreamGetCaptureInfo_v2)(stream, &status, &id, &handle, NULL, NULL)) return NULL;
    return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? graphs_for(handle) : NULL;
}
