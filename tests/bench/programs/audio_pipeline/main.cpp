#include <math.h>

#include "audio.h"

#define TOLERANCE 2e-5f /* under one step of the 16-bit input */

int main(int argc, char **argv)
{
    audio_config cfg;
    uint32_t seed = 48271u;
    long bad = 0;

    if (argc != 7) {
        fprintf(stderr, "usage: %s channels frames chunk_frames fir_taps up down\n", argv[0]);
        return 2;
    }
    long frames = atol(argv[2]);
    cfg.channels = atoi(argv[1]);
    cfg.chunk_frames = atoi(argv[3]);
    cfg.fir_taps = atoi(argv[4]);
    cfg.up = atoi(argv[5]);
    cfg.down = atoi(argv[6]);
    if (cfg.channels < 1 || frames < 1 || cfg.chunk_frames < 1 || cfg.up < 1 || cfg.down < 1 ||
        cfg.fir_taps < 2 || cfg.fir_taps > MAX_FIR_TAPS) {
        fprintf(stderr, "sizes must be positive, with 2 to %d taps\n", MAX_FIR_TAPS);
        return 2;
    }
    filters_design(&cfg);

    long out_frames = resampled_frames(&cfg, frames);
    int16_t *pcm = NEW(int16_t, frames * cfg.channels);
    float *got = NEW(float, out_frames * cfg.channels);
    float *want = NEW(float, out_frames * cfg.channels);

    /* White noise excites the whole band of every filter. */
    for (long i = 0; i < frames * cfg.channels; i++) {
        seed = seed * 1664525u + 1013904223u;
        pcm[i] = (int16_t)((int)(seed >> 16) - 32768);
    }
    long written = process_on_device(&cfg, pcm, frames, got);
    process_on_host(&cfg, pcm, frames, want);
    for (long i = 0; i < out_frames * cfg.channels; i++)
        bad += !(fabsf(got[i] - want[i]) <= TOLERANCE);
    printf("%ld frames in, %ld out, %ld bad samples\n", frames, written, bad);

    free(pcm);
    free(got);
    free(want);
    filters_free(&cfg);
    return bad == 0 && written == out_frames ? 0 : 1;
}
