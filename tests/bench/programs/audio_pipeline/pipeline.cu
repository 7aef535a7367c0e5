#include <cuda_runtime.h>
#include <string.h>

#include "kernels.cuh"

#define NUM_SLOTS 3 /* one chunk each for upload, compute and download */

#define CU(call)                                                                        \
    do {                                                                                \
        cudaError_t err_ = (call);                                                      \
        if (err_ != cudaSuccess) {                                                      \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorName(err_)); \
            exit(2);                                                                    \
        }                                                                               \
    } while (0)

typedef struct slot {
    int16_t *h_pcm, *d_pcm;
    float *h_out;
    cudaEvent_t uploaded, computed, downloaded;
    long first_out;
    int out_frames;
    int busy;
} slot;

typedef struct pipeline {
    const audio_config *cfg;
    cudaStream_t upload, compute, download;
    slot slots[NUM_SLOTS];
    float *d_fir, *d_bank;
    planes raw_history, filtered_history;
    ring_buffer ring;
} pipeline;

static planes planes_alloc(pipeline *p, int lead, int frames)
{
    planes buf = { NULL, lead + frames, lead };

    CU(cudaMallocAsync((void **)&buf.data, sizeof(float) * buf.pitch * p->cfg->channels, p->compute));
    return buf;
}

/* Fills the lead of dst from src, starting at column `from`. */
static void copy_lead(pipeline *p, planes dst, planes src, int from)
{
    CU(cudaMemcpy2DAsync(dst.data, dst.pitch * sizeof(float), src.data + from, src.pitch * sizeof(float),
                         dst.lead * sizeof(float), p->cfg->channels, cudaMemcpyDeviceToDevice, p->compute));
}

static planes silent_history(pipeline *p, int lead)
{
    planes buf = planes_alloc(p, lead, 0);

    CU(cudaMemsetAsync(buf.data, 0, sizeof(float) * lead * p->cfg->channels, p->compute));
    return buf;
}

static void pipeline_open(pipeline *p, const audio_config *cfg)
{
    int max_out = (int)resampled_frames(cfg, cfg->chunk_frames);
    size_t pcm_bytes = sizeof(int16_t) * cfg->chunk_frames * cfg->channels;
    size_t fir_bytes = sizeof(float) * cfg->fir_taps * cfg->channels;
    size_t bank_bytes = sizeof(float) * cfg->up * PHASE_TAPS;
    float *bank = NEW(float, cfg->up * PHASE_TAPS);

    memset(p, 0, sizeof *p);
    p->cfg = cfg;
    CU(cudaStreamCreateWithFlags(&p->upload, cudaStreamNonBlocking));
    CU(cudaStreamCreateWithFlags(&p->compute, cudaStreamNonBlocking));
    CU(cudaStreamCreateWithFlags(&p->download, cudaStreamNonBlocking));
    for (slot *s = p->slots; s < p->slots + NUM_SLOTS; s++) {
        CU(cudaMallocHost((void **)&s->h_pcm, pcm_bytes));
        CU(cudaMallocHost((void **)&s->h_out, sizeof(float) * max_out * cfg->channels));
        CU(cudaMalloc((void **)&s->d_pcm, pcm_bytes));
        CU(cudaEventCreateWithFlags(&s->uploaded, cudaEventDisableTiming));
        CU(cudaEventCreateWithFlags(&s->computed, cudaEventDisableTiming));
        CU(cudaEventCreateWithFlags(&s->downloaded, cudaEventDisableTiming));
    }

    /* Room for every chunk in flight, so the writer cannot overtake the reader. */
    p->ring.capacity = NUM_SLOTS * max_out;
    p->ring.channels = cfg->channels;
    CU(cudaMalloc((void **)&p->ring.data, sizeof(float) * p->ring.capacity * cfg->channels));
    p->raw_history = silent_history(p, cfg->fir_taps - 1);
    p->filtered_history = silent_history(p, PHASE_TAPS - 1);

    /* Regrouped so that the taps of one phase are adjacent. */
    for (int phase = 0; phase < cfg->up; phase++)
        for (int k = 0; k < PHASE_TAPS; k++)
            bank[phase * PHASE_TAPS + k] = cfg->prototype[k * cfg->up + phase];
    CU(cudaMalloc((void **)&p->d_fir, fir_bytes));
    CU(cudaMalloc((void **)&p->d_bank, bank_bytes));
    CU(cudaMemcpyAsync(p->d_fir, cfg->fir, fir_bytes, cudaMemcpyHostToDevice, p->compute));
    CU(cudaMemcpyAsync(p->d_bank, bank, bank_bytes, cudaMemcpyHostToDevice, p->compute));
    CU(cudaStreamSynchronize(p->compute));
    free(bank);
}

static void pipeline_close(pipeline *p)
{
    CU(cudaFreeAsync(p->raw_history.data, p->compute));
    CU(cudaFreeAsync(p->filtered_history.data, p->compute));
    CU(cudaDeviceSynchronize());
    for (slot *s = p->slots; s < p->slots + NUM_SLOTS; s++) {
        CU(cudaFreeHost(s->h_pcm));
        CU(cudaFreeHost(s->h_out));
        CU(cudaFree(s->d_pcm));
        CU(cudaEventDestroy(s->uploaded));
        CU(cudaEventDestroy(s->computed));
        CU(cudaEventDestroy(s->downloaded));
    }
    CU(cudaFree(p->ring.data));
    CU(cudaFree(p->d_fir));
    CU(cudaFree(p->d_bank));
    CU(cudaStreamDestroy(p->upload));
    CU(cudaStreamDestroy(p->compute));
    CU(cudaStreamDestroy(p->download));
}

static void filter_chunk(pipeline *p, const slot *s, long first_in, int frames)
{
    const audio_config *cfg = p->cfg;
    planes raw = planes_alloc(p, p->raw_history.lead, frames);
    planes filtered = planes_alloc(p, p->filtered_history.lead, frames);
    size_t window_bytes = sizeof(float) * (BLOCK + cfg->fir_taps - 1);
    dim3 in_grid(DIV_UP(frames, BLOCK), cfg->channels);
    dim3 out_grid(DIV_UP(s->out_frames, BLOCK), cfg->channels);

    copy_lead(p, raw, p->raw_history, 0);
    copy_lead(p, filtered, p->filtered_history, 0);
    unpack_pcm<<<in_grid, BLOCK, 0, p->compute>>>(s->d_pcm, cfg->channels, frames, raw);
    CU(cudaGetLastError());
    fir_filter<<<in_grid, BLOCK, window_bytes, p->compute>>>(raw, p->d_fir, cfg->fir_taps, frames, filtered);
    CU(cudaGetLastError());
    if (s->out_frames > 0) { /* a very short chunk may complete no output frame */
        resample<<<out_grid, BLOCK, 0, p->compute>>>(filtered, p->d_bank, cfg->up, cfg->down, first_in,
                                                     s->first_out, s->out_frames, p->ring);
        CU(cudaGetLastError());
    }
    copy_lead(p, p->raw_history, raw, frames);
    copy_lead(p, p->filtered_history, filtered, frames);
    CU(cudaFreeAsync(raw.data, p->compute));
    CU(cudaFreeAsync(filtered.data, p->compute));
}

/* Takes two copies when the span runs over the end of the ring. */
static void drain_ring(pipeline *p, const slot *s)
{
    size_t channels = p->ring.channels;
    int tail = (int)(s->first_out % p->ring.capacity);
    int straight = MIN(s->out_frames, p->ring.capacity - tail);
    int wrapped = s->out_frames - straight;

    CU(cudaMemcpyAsync(s->h_out, p->ring.data + tail * channels, sizeof(float) * straight * channels,
                       cudaMemcpyDeviceToHost, p->download));
    if (wrapped > 0)
        CU(cudaMemcpyAsync(s->h_out + straight * channels, p->ring.data, sizeof(float) * wrapped * channels,
                           cudaMemcpyDeviceToHost, p->download));
}

static void slot_submit(pipeline *p, slot *s, const int16_t *pcm, long first_in, int frames)
{
    size_t bytes = sizeof(int16_t) * frames * p->cfg->channels;

    s->first_out = resampled_frames(p->cfg, first_in);
    s->out_frames = (int)(resampled_frames(p->cfg, first_in + frames) - s->first_out);
    s->busy = 1;

    memcpy(s->h_pcm, pcm + first_in * p->cfg->channels, bytes);
    CU(cudaMemcpyAsync(s->d_pcm, s->h_pcm, bytes, cudaMemcpyHostToDevice, p->upload));
    CU(cudaEventRecord(s->uploaded, p->upload));

    CU(cudaStreamWaitEvent(p->compute, s->uploaded, 0));
    filter_chunk(p, s, first_in, frames);
    CU(cudaEventRecord(s->computed, p->compute));

    CU(cudaStreamWaitEvent(p->download, s->computed, 0));
    drain_ring(p, s);
    CU(cudaEventRecord(s->downloaded, p->download));
}

/* Once this returns, the slot's buffers and its span of the ring are free again. */
static int slot_retire(pipeline *p, slot *s, float *out)
{
    size_t channels = p->cfg->channels;

    if (!s->busy)
        return 0;
    CU(cudaEventSynchronize(s->downloaded));
    memcpy(out + s->first_out * channels, s->h_out, sizeof(float) * s->out_frames * channels);
    s->busy = 0;
    return s->out_frames;
}

long process_on_device(const audio_config *cfg, const int16_t *pcm, long frames, float *out)
{
    pipeline p;
    long written = 0;
    int next = 0;

    pipeline_open(&p, cfg);
    for (long pos = 0; pos < frames; pos += cfg->chunk_frames) {
        written += slot_retire(&p, &p.slots[next], out);
        slot_submit(&p, &p.slots[next], pcm, pos, (int)MIN(cfg->chunk_frames, frames - pos));
        next = (next + 1) % NUM_SLOTS;
    }
    for (int i = 0; i < NUM_SLOTS; i++)
        written += slot_retire(&p, &p.slots[i], out);
    pipeline_close(&p);
    return written;
}
