/* A few words of a pinned buffer, hashed as a copy from it is queued. The host writes such memory with no call,
 * so only a difference between two copies' samples shows that it has filled the buffer again. */
#pragma once

#include "ledger/layout.h"

void samples_take(Copy *draft);
