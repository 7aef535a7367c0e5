#pragma once

#include "audio.h"

#define BLOCK 256

/*
 * Planar samples, one row per channel. A row opens with the last `lead` samples of the signal so far,
 * which lets a filter look back without testing for the edge of the chunk.
 */
typedef struct planes {
    float *data;
    int pitch;
    int lead;
} planes;

/* Interleaved output; frame m of the stream lives at position m % capacity. */
typedef struct ring_buffer {
    float *data;
    int capacity;
    int channels;
} ring_buffer;

#define ROW(p, channel) ((p).data + (size_t)(channel) * (p).pitch)

static __global__ void unpack_pcm(const int16_t *pcm, int channels, int frames, planes dst)
{
    int n = blockIdx.x * BLOCK + threadIdx.x;
    int c = blockIdx.y;

    if (n < frames)
        ROW(dst, c)[dst.lead + n] = pcm[(size_t)n * channels + c] * PCM_SCALE;
}

/* Needs BLOCK + taps - 1 floats of shared memory, and src.lead == taps - 1. */
static __global__ void fir_filter(planes src, const float *coeffs, int taps, int frames, planes dst)
{
    extern __shared__ float window[];
    int c = blockIdx.y;
    int base = blockIdx.x * BLOCK;
    int tid = threadIdx.x;
    int count = MIN(BLOCK, frames - base);
    const float *in = ROW(src, c) + base;
    const float *h = coeffs + c * taps;
    float acc = 0.0f;

    for (int i = tid; i < count + taps - 1; i += BLOCK)
        window[i] = in[i];
    __syncthreads();

    if (tid >= count)
        return;
    for (int k = 0; k < taps; k++)
        acc += h[k] * window[tid + taps - 1 - k];
    ROW(dst, c)[dst.lead + base + tid] = acc;
}

/* first_in and first_out are positions in the whole stream, so the phase carries over between chunks. */
static __global__ void resample(planes src, const float *bank, int up, int down, long first_in,
                                long first_out, int out_frames, ring_buffer ring)
{
    int i = blockIdx.x * BLOCK + threadIdx.x;
    int c = blockIdx.y;

    if (i >= out_frames)
        return;

    long tick = (first_out + i) * down;
    int newest = src.lead + (int)(tick / up - first_in);
    int position = (int)((first_out + i) % ring.capacity);
    const float *branch = bank + (tick % up) * PHASE_TAPS;
    const float *in = ROW(src, c);
    float acc = 0.0f;

    for (int k = 0; k < PHASE_TAPS; k++)
        acc += branch[k] * in[newest - k];
    ring.data[(size_t)position * ring.channels + c] = acc;
}
