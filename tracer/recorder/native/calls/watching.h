/* Carries out a watched rerun's orders around each call. Other runs never come here. */
#pragma once

#include "calls/call_state.h"

/* The call's event has been logged, and the driver has yet to see it. */
void watches_before(Call *call);
void watches_after(Call *call);
