#include "driver/functions.h"

#include "base/loader.h"
#include "driver/gates.h"

static const struct {
    const char *symbol, *api;
} names[API_COUNT] = {
#define WRAPPED(symbol, api, since, parameters) [API_##symbol] = {#symbol, #api},
#define STREAMED(symbol, suffix, api, since, parameters) \
    [API_##symbol] = {#symbol, #api}, [API_##symbol##suffix] = {#symbol #suffix, #api},
#define CALLED WRAPPED
#include "driver/entry_points.def"
    [API_EXIT] = {.api = "exit"},
    [API_TENSOR_ALLOCATE] = {.api = "torch.allocate"},
    [API_TENSOR_FREE] = {.api = "torch.free"},
};

static void *functions[DRIVER_API_COUNT];

const char *api_name(Api api) { return names[api].api; }
const char *api_symbol(Api api) { return names[api].symbol; }

static CUresult missing(void) { return CUDA_ERROR_NOT_FOUND; }

void driver_adopt(Api api, void *function) { STORE(functions[api], gate_for(api_symbol(api), function)); }

static COLD void *find_function(Api api) {
    void *function = find_in_driver(api_symbol(api));
    if (!function) return missing;
    driver_adopt(api, function);
    return LOAD(functions[api]);
}

void *driver_function(Api api) { return LOAD(functions[api]) ?: find_function(api); }
