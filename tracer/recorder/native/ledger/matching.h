/* Finds the addresses in a run of events, so that each is looked up once however often a launch repeats.
 * For the history's digest, or while that is paused. */
#pragma once

#include "base/ranges.h"
#include "ledger/layout.h"

typedef void Match(uint64_t address, Event *writer);

/* Note the addresses within `bounds` that `event` may have written. Events come oldest first. */
void matching_add(Event *event, Range bounds, Match *match);

/* Call `match` with what has been noted since the last time. */
void matching_finish(Match *match);
