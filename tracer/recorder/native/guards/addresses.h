/* Device addresses for guards. They are handed out once, in order, so that a pointer into a freed buffer
 * keeps faulting however much is allocated afterwards. */
#pragma once

#include "driver/functions.h"

typedef struct Reservation Reservation;

/* The start of `size` unused addresses, or 0. `size` is a multiple of the granule. */
uint64_t addresses_take(size_t size, Reservation **from);

/* Nothing is mapped at them any longer. */
void addresses_retire(Reservation *from);
