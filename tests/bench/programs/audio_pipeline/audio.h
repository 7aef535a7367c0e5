#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define PHASE_TAPS   17 /* resampler taps per polyphase branch */
#define MAX_FIR_TAPS 1023
#define PCM_SCALE    (1.0f / 32768.0f)

#define MIN(a, b)    ((a) < (b) ? (a) : (b))
#define DIV_UP(a, b) (((a) + (b) - 1) / (b))
#define NEW(type, n) ((type *)xcalloc((n), sizeof(type)))

typedef struct audio_config {
    int channels;
    int chunk_frames;
    int fir_taps;
    int up, down;     /* output rate = input rate * up / down */
    float *fir;       /* fir_taps coefficients for each channel */
    float *prototype; /* up * PHASE_TAPS coefficients at the upsampled rate */
} audio_config;

/* filters.cpp */
void *xcalloc(size_t count, size_t size);
void filters_design(audio_config *cfg);
void filters_free(audio_config *cfg);
long resampled_frames(const audio_config *cfg, long in_frames);
void process_on_host(const audio_config *cfg, const int16_t *pcm, long frames, float *out);

/* pipeline.cu; input and output are interleaved. Returns the number of frames written. */
long process_on_device(const audio_config *cfg, const int16_t *pcm, long frames, float *out);
