#include <math.h>

#include "audio.h"

void *xcalloc(size_t count, size_t size)
{
    void *p = calloc(count, size);

    if (p == NULL) {
        fprintf(stderr, "out of memory\n");
        exit(2);
    }
    return p;
}

/* Hamming-windowed sinc; the cutoff is in cycles per sample. */
static void lowpass(float *h, int taps, double cutoff, double gain)
{
    for (int i = 0; i < taps; i++) {
        double t = i - 0.5 * (taps - 1);
        double sinc = t == 0.0 ? 2.0 * cutoff : sin(2.0 * M_PI * cutoff * t) / (M_PI * t);

        h[i] = (float)(gain * sinc * (0.54 + 0.46 * cos(2.0 * M_PI * t / taps)));
    }
}

void filters_design(audio_config *cfg)
{
    int slower = cfg->up > cfg->down ? cfg->up : cfg->down;

    cfg->fir = NEW(float, cfg->channels * cfg->fir_taps);
    for (int c = 0; c < cfg->channels; c++)
        lowpass(cfg->fir + c * cfg->fir_taps, cfg->fir_taps, 0.4 / (1.0 + 0.3 * c), 1.0);

    /* Zero stuffing divides the level by `up`; the gain puts it back. */
    cfg->prototype = NEW(float, cfg->up * PHASE_TAPS);
    lowpass(cfg->prototype, cfg->up * PHASE_TAPS, 0.45 / slower, cfg->up);
}

void filters_free(audio_config *cfg)
{
    free(cfg->fir);
    free(cfg->prototype);
}

/* How many output frames depend on nothing beyond the first in_frames of input. */
long resampled_frames(const audio_config *cfg, long in_frames)
{
    return DIV_UP(in_frames * cfg->up, cfg->down);
}

/* Treats the signal as a whole, so it needs neither chunks nor history. */
void process_on_host(const audio_config *cfg, const int16_t *pcm, long frames, float *out)
{
    long out_frames = resampled_frames(cfg, frames);
    double *filtered = NEW(double, frames);

    for (int c = 0; c < cfg->channels; c++) {
        for (long n = 0; n < frames; n++) {
            double acc = 0.0;

            for (int k = 0; k < cfg->fir_taps && k <= n; k++)
                acc += (double)cfg->fir[c * cfg->fir_taps + k] * pcm[(n - k) * cfg->channels + c];
            filtered[n] = acc * PCM_SCALE;
        }
        for (long m = 0; m < out_frames; m++) {
            long tick = m * cfg->down;
            double acc = 0.0;

            for (long n = tick / cfg->up; n >= 0 && tick - n * cfg->up < cfg->up * PHASE_TAPS; n--)
                acc += cfg->prototype[tick - n * cfg->up] * filtered[n];
            out[m * cfg->channels + c] = (float)acc;
        }
    }
    free(filtered);
}
