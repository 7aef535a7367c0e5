/* Brings out the faults that an armed debugger hides.
 *
 * In a kernel with no exit barriers, a store that faults after its warp has ended is only latched: every
 * wait succeeds, and the driver notices at the next launch. So where such a kernel is the last in its
 * stream, an empty one, the probe, is launched before the host can learn that the stream has finished. */
#pragma once

#include "ledger/streams.h"

/* Some loaded kernel has no barriers. */
void probes_expect(void);

/* Before a launch, which serves as a probe for the one before it. `stream` may be NULL. */
void probes_note_launch(Context *context, Stream *stream, bool may_hide_fault);

/* Before anything that shows how far a stream has got. True when a probe was launched. */
bool probe_stream(Context *context, Stream *stream, CUstream handle);

/* Around a wait for the whole context: `begin` says whether the wait must be followed by `finish`. */
bool probe_context_begin(Context *context);
CUresult probe_context_finish(Context *context);
