#include "textures.h"

#include <pthread.h>
#include <stdlib.h>

#include "guards.h"
#include "mappings.h"

typedef struct Copied {
    CUtexObject texture;
    Context *context;
    uint64_t buffer; /* 0 once it is freed */
    CUdeviceptr source, copy;
    size_t size;
    struct Copied *next;
} Copied;

PER_PROCESS pthread_mutex_t lock;
PER_PROCESS Copied *copies;

void textures_refresh(Context *context, CUstream stream) {
    if (!LOAD(copies)) return;
    pthread_mutex_lock(&lock);
    for (const Copied *c = copies; c; c = c->next)
        if (c->context == context && c->buffer) REAL(cuMemcpyDtoDAsync_v2)(c->copy, c->source, c->size, stream);
    pthread_mutex_unlock(&lock);
}

void textures_source_freed(uint64_t address) {
    if (!LOAD(copies)) return;
    pthread_mutex_lock(&lock);
    for (Copied *c = copies; c; c = c->next)
        if (c->buffer == address) c->buffer = 0;
    pthread_mutex_unlock(&lock);
}

/* With the lock. A `texture` of 0 stands for any. */
static Copied **link_to(Context *context, CUtexObject texture) {
    Copied **link = &copies;
    while (*link && ((*link)->context != context || (texture && (*link)->texture != texture))) link = &(*link)->next;
    return link;
}

static Copied *take(Context *context, CUtexObject texture) {
    pthread_mutex_lock(&lock);
    Copied **link = link_to(context, texture), *taken = *link;
    if (taken) STORE(*link, taken->next);
    pthread_mutex_unlock(&lock);
    return taken;
}

void textures_forget(Context *context) {
    for (Copied *c; (c = take(context, 0));) free(c);
}

static bool is_over_memory(const CUDA_RESOURCE_DESC *resource) {
    return resource->resType == CU_RESOURCE_TYPE_LINEAR || resource->resType == CU_RESOURCE_TYPE_PITCH2D;
}

static size_t size_of(const CUDA_RESOURCE_DESC *resource) {
    if (resource->resType == CU_RESOURCE_TYPE_LINEAR) return resource->res.linear.sizeInBytes;
    return resource->res.pitch2D.pitchInBytes * resource->res.pitch2D.height;
}

HOOK(cuTexObjectCreate,
     (CUtexObject *texture, const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *sampling,
      const CUDA_RESOURCE_VIEW_DESC *view),
     (texture, resource, sampling, view)) {
    GuardedRange buffer;
    if (!resource || !is_over_memory(resource) || !guards_find(resource->res.linear.devPtr, &buffer))
        return real(texture, resource, sampling, view);
    size_t alignment = device_facts(buffer.mapping.device)->texture_alignment, size = size_of(resource);
    if (buffer.extent.start % alignment == 0) return real(texture, resource, sampling, view);
    guards_raise_alignment(alignment); /* so that later textures need no copy */

    Copied *c = malloc(sizeof *c);
    if (!c) return CUDA_ERROR_OUT_OF_MEMORY;
    *c = (Copied){.context = context_current(), .buffer = buffer.extent.start, .source = resource->res.linear.devPtr};
    c->size = smaller(size, buffer.extent.end - c->source);
    size_t misalignment = (c->source - buffer.extent.start) % alignment; /* the program's own, for the driver to judge */
    CUresult result = REAL(cuMemAlloc_v2)(&c->copy, size + misalignment);
    if (result == CUDA_SUCCESS) {
        CUDA_RESOURCE_DESC moved = *resource;
        moved.res.linear.devPtr = c->copy += misalignment;
        if ((result = real(texture, &moved, sampling, view))) REAL(cuMemFree_v2)(c->copy - misalignment);
    }
    if (result != CUDA_SUCCESS) {
        free(c);
        return result;
    }
    c->texture = *texture;
    pthread_mutex_lock(&lock);
    c->next = copies;
    STORE(copies, c);
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

/* Programs ask for this to learn which buffer to free. */
HOOK(cuTexObjectGetResourceDesc, (CUDA_RESOURCE_DESC *resource, CUtexObject texture), (resource, texture)) {
    CUresult result = real(resource, texture);
    Context *context = context_current();
    pthread_mutex_lock(&lock);
    const Copied *c = result ? NULL : *link_to(context, texture);
    if (c) resource->res.linear.devPtr = c->source;
    pthread_mutex_unlock(&lock);
    return result;
}

HOOK(cuTexObjectDestroy, (CUtexObject texture), (texture)) {
    Copied *c = texture ? take(context_current(), texture) : NULL;
    CUresult result = real(texture);
    if (c) REAL(cuMemFree_v2)(c->copy - c->copy % device_facts(context_device(c->context))->texture_alignment);
    free(c);
    return result;
}
