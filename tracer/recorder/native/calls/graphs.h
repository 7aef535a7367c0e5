/* CUDA graphs. A Graph holds the events that were captured into it or added as nodes, for as long as it
 * or anything made from it can be launched. An executable graph is a Graph too: it includes the graph
 * that it was made from, and its own events are the updates to its nodes. */
#pragma once

#include "calls/call_state.h"

typedef struct Graph Graph;

Graph *graphs_for(void *handle); /* a CUgraph or a CUgraphExec; made on first use */
Graph *graphs_owning(CUgraphNode node);
uint32_t graphs_id(const Graph *graph); /* 0 for NULL */

/* Nodes are objects on the driver's heap, so these bits tell those of one graph apart. */
static inline uint32_t graphs_node_id(CUgraphNode node) { return (uint32_t)((uintptr_t)node >> 3); }

/* `part` replaces what was included for `node`, if that is given. A copy does not follow later changes to `part`. */
typedef enum { AS_COPY, AS_ITSELF } Inclusion;
void graphs_include(Graph *whole, CUgraphNode node, CUgraph part, Inclusion inclusion);

/* Learn the handles of nodes that the driver made, which are all that a later update names. */
void graphs_learn_nodes(CUgraph handle);

void graphs_destroyed(void *handle);

/* Fill in the graphs that a launch of `executable` replays, and return its own, which may be NULL. */
enum { MAX_REPLAYED_GRAPHS = 1024 };
Graph *graphs_list_replayed(CUgraphExec executable, GraphLaunch *draft);
void graphs_keep_launch(Graph *graph, Event *launch);

/* With the store's lock: the call's graph holds its pending event. A call's events replace those of its node. */
void graphs_keep(Call *call);

/* The call's graph owns its node, which may have no event yet. */
void graphs_note_node(const Call *call);

/* After a call was captured, tell its pending event which node it became. */
void graphs_name_captured(const Call *call);

Graph *graphs_capturing(CUstream stream);
