#include "faults/callbacks.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/process.h"

typedef struct Callback {
    CUstreamCallback function;
    void *data;
    CUstream stream;
    uintptr_t number; /* what the driver is given: it may still call one that we have called and freed */
    struct Callback *next;
} Callback;

PER_PROCESS pthread_mutex_t lock;
PER_PROCESS Callback *first, *last;
PER_PROCESS uintptr_t added;

/* A `number` of 0 stands for the oldest. The caller frees the result. */
static Callback *take(uintptr_t number) {
    pthread_mutex_lock(&lock);
    Callback *before = NULL, *callback = first;
    while (callback && number && callback->number != number) before = callback, callback = callback->next;
    if (callback) *(before ? &before->next : &first) = callback->next;
    if (callback && callback == last) last = before;
    pthread_mutex_unlock(&lock);
    return callback;
}

static void run(CUstream stream, CUresult status, void *number) {
    Callback *callback = take((uintptr_t)number);
    if (callback) callback->function(stream, status, callback->data);
    free(callback);
}

CUresult callbacks_add(CUresult (*add)(CUstream, CUstreamCallback, void *, unsigned), CUstream stream,
                       CUstreamCallback function, void *data, unsigned flags) {
    Callback *callback = function ? malloc(sizeof *callback) : NULL;
    if (!callback) return add(stream, function, data, flags);
    pthread_mutex_lock(&lock);
    uintptr_t number = ++added;
    *callback = (Callback){function, data, stream, number, NULL};
    *(last ? &last->next : &first) = callback;
    last = callback;
    pthread_mutex_unlock(&lock);
    CUresult result = add(stream, run, (void *)number, flags);
    if (result == CUDA_SUCCESS) return result;
    callback = take(number);
    free(callback);
    return callback ? result : CUDA_SUCCESS; /* it has been called, with the error */
}

void callbacks_fail_with(CUresult error) {
    for (Callback *callback; (callback = take(0)); free(callback)) callback->function(callback->stream, error, callback->data);
}
