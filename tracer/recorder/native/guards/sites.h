/* What a guard should do for an allocation, judging by the place in the program that makes it. */
#pragma once

#include "calls/call.h"

typedef enum { MADE_BY_PROGRAM, MADE_BY_NVIDIA_LIBRARY, MADE_TO_BE_SHARED } Maker;

typedef struct {
    Maker maker;
    bool is_new; /* it has made only a few buffers */
} Site;

/* Counts the allocation that `call` is making. */
Site site_of(Call *call);
