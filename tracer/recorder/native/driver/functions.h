/* The real driver's functions. */
#pragma once

#include "base/process.h"
#include "driver/cuda_types.h"

#define WRAPPED(symbol, api, since, parameters) EXPORT CUresult symbol parameters;
#define STREAMED(symbol, suffix, api, since, parameters) EXPORT CUresult symbol parameters, symbol##suffix parameters;
#define CALLED(symbol, api, since, parameters) CUresult symbol parameters;
#include "driver/entry_points.def"
#undef WRAPPED
#undef STREAMED
#undef CALLED

typedef enum {
#define WRAPPED(symbol, api, since, parameters) API_##symbol,
#define STREAMED(symbol, suffix, api, since, parameters) API_##symbol,
#define CALLED WRAPPED
#include "driver/entry_points.def"
#undef WRAPPED
#undef STREAMED
    FIRST_PER_THREAD_API,
    LAST_OTHER_API = FIRST_PER_THREAD_API - 1,
#define WRAPPED(symbol, api, since, parameters)
#define STREAMED(symbol, suffix, api, since, parameters) API_##symbol##suffix,
#include "driver/entry_points.def"
#undef WRAPPED
#undef STREAMED
#undef CALLED
    DRIVER_API_COUNT,
    API_EXIT = DRIVER_API_COUNT, /* these three name events that are not driver calls */
    API_TENSOR_ALLOCATE,
    API_TENSOR_FREE,
    API_COUNT,
} Api;

const char *api_name(Api api);
const char *api_symbol(Api api); /* its name with the version and the stream suffix */
static inline bool api_is_per_thread(Api api) { return api >= FIRST_PER_THREAD_API && api < DRIVER_API_COUNT; }

/* The function behind its gate. Where the driver lacks it, a stand-in that returns CUDA_ERROR_NOT_FOUND. */
void *driver_function(Api api);
#define REAL(symbol) ((__typeof__(&symbol))driver_function(API_##symbol))

/* From now on, REAL is the `function` that the program itself was about to be given. */
void driver_adopt(Api api, void *function);
