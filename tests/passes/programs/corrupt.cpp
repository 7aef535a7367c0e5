// Programs for `--watch`, on the stub driver. Tests find lines by their comments.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

extern "C" {
int cuInit(unsigned);
int cuCtxSynchronize();
int cuMemAlloc_v2(char **, size_t);
int cuMemFree_v2(char *);
int cuMemHostAlloc(void **, size_t, unsigned);
int cuMemcpyHtoD_v2(char *, const void *, size_t);
int cuStreamBeginCapture_v2(void *, int);
int cuStreamEndCapture(void *, void **);
void *stub_kernel(const char *, int);
long *stub_state();
int cuLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **);
}

#define APART __attribute__((noinline)) static

APART char *allocate(size_t size) {
    char *buffer;
    cuMemAlloc_v2(&buffer, size);  // the innermost allocation
    return static_cast<char *>(memset(buffer, 0, size));
}

APART void poke(char *base, int offset, char value, void *stream = nullptr) {
    static void *kernel = stub_kernel("poke", 0);
    void *arguments[] = {&base, &offset, &value};
    cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, arguments, nullptr);
}

APART std::vector<int> filled(int count) {
    std::vector<int> slots;
    for (int i = 0; i < count; i++) {
        if (i == 5) slots.push_back(count * 1009 + i);  // the odd store
        else slots.push_back(i);                        // the usual store
    }
    return slots;
}

static int table[64];

int main(int, char **words) {
    const std::string mode = words[1];
    cuInit(0);
    char *other = allocate(64);
    char *buffer = allocate(4000);  // the buffer
    if (mode == "launches") {
        const char bytes[8] = {1};
        cuMemcpyHtoD_v2(buffer + 8, bytes, sizeof bytes);  // the copy
        poke(buffer, 8, 1);                                // the same value again
        poke(buffer, 100, 5);                              // other bytes
        poke(other, buffer - other + 8, 9);                // the stray store
    } else if (mode == "many") {
        for (int i = 0; i < 30000; i++) poke(buffer, 8, 1 + i % 100), cuCtxSynchronize();  // the loop
    } else if (mode == "reused") {
        poke(buffer, 8, 1);  // before the free
        cuMemFree_v2(buffer);
        poke(allocate(4000), 8, 2);
    } else if (mode == "capture") {
        void *stream = &other, *graph;
        cuStreamBeginCapture_v2(stream, 0);
        poke(other, 0, 1);
        poke(buffer, 8, 2, stream);
        cuStreamEndCapture(stream, &graph);
        printf("broken %ld\n", stub_state()[5]);
    } else if (mode == "wanders") {
        FILE *mark = fopen("has run", "a");
        const bool is_first = !ftell(mark);
        fputc('x', mark);
        if (is_first) allocate(16);  // only the first time
    } else if (mode == "containers") {
        const std::vector<int> slots = filled(1000), batch(slots);
        void *staging;
        cuMemHostAlloc(&staging, 4000, 0);
        memcpy(staging, batch.data(), batch.size() * sizeof(int));  // the staging
        cuMemcpyHtoD_v2(buffer, staging, 4000);
    } else if (mode == "patched") {
        std::vector<int> slots = filled(1000), batch(slots);
        batch[5] = -7;  // the patch
        cuMemcpyHtoD_v2(buffer, batch.data(), 4000);
    } else if (mode == "global") {
        table[5] = int(mode.size());  // the global's store
        cuMemcpyHtoD_v2(buffer, table, sizeof table);
    } else if (mode == "thread") {
        std::vector<int> slots(1000);
        std::thread([&] { slots[5] = 77; }).join();
        cuMemcpyHtoD_v2(buffer, slots.data(), 4000);
    }
    cuCtxSynchronize();
    return mode == "launches" ? 4 : 0;
}
