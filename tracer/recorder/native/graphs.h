/* CUDA graphs. A Graph holds the events that were captured into it or added as nodes, for as long as it
 * or anything made from it can be launched. An executable graph is a Graph too: it includes the graph
 * that it was made from, and its own events are the updates to its nodes. */
#pragma once

#include "call.h"

typedef struct Graph Graph;

Graph *graphs_for(void *handle); /* a CUgraph or a CUgraphExec; made on first use */
Graph *graphs_owning(CUgraphNode node);
uint32_t graphs_id(const Graph *graph); /* 0 for NULL */
void graphs_include(void *handle, CUgraph part);
void graphs_destroyed(void *handle);
void graphs_log_launch(Call *call, CUgraphExec executable);

/* With the store's lock. The event replaces the one that the graph held for `node`, if that is given. */
void graphs_keep(Graph *graph, CUgraphNode node, Event *event);

void graphs_capture_begins(void);
void graphs_capture_ended(CUgraph graph); /* NULL when the capture failed */
bool graphs_any_capture(void);
Graph *graphs_capturing(CUstream stream);

/* False while a stream is being captured. Otherwise no capture begins until they are allowed again. */
bool graphs_hold_off_captures(void);
void graphs_allow_captures(void);
