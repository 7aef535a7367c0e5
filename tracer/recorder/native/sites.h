/* What a guard should do for an allocation, judging by the place in the program that makes it.
 *
 * Poison, the slack check and the quarantine cost many times what the driver's own allocator does. Every
 * site's first buffers get them, and later ones do while a budget of time lasts. */
#pragma once

#include "call.h"

typedef enum { MADE_BY_PROGRAM, MADE_BY_NVIDIA_LIBRARY, MADE_TO_BE_SHARED } Maker;

typedef struct {
    Maker maker;
    bool is_new; /* it has made only a few buffers */
} Site;

/* Counts the allocation that `call` is making. */
Site site_of(Call *call);

/* Whether a buffer of `site` gets the costly checks. It is charged for them when it is freed. */
bool site_affords_checks(Site site);
bool site_pays_for_checks(Site site);

void sites_charge(uint64_t nanoseconds);
