/* The launches, or the copies and memsets, that may have been the last to write some part of a buffer.
 * A tensor's are the digest's own, and any other buffer's need the store's lock. */
#pragma once

#include "base/ranges.h"
#include "ledger/layout.h"

typedef struct Writers Writers; /* NULL is empty */

/* Hold `event` as the newest, and let go of the one that it makes redundant. */
void writers_add(Writers **writers, Event *event);

/* `for_good` leaves the events in the ledger. */
void writers_free(Writers *writers, bool for_good);

/* Of two writers of a buffer that have the same key, only the later is kept. */
uint64_t writer_key(const Event *event);

/* From the first byte of a copy or memset to its last. */
Range written_by(const Event *transfer);
