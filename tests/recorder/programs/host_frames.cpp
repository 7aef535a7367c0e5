// Each SHOW prints a value that the next fault's frames must hold, as "function key value".
#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <thread>
#include <vector>

extern "C" {
int cuInit(unsigned);
int cuCtxSynchronize();
void *stub_kernel(const char *, int);
int cuLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **);
}

#define SHOW(function, key, value) printf("%s %s %.17g\n", function, key, (double)(value))
#define APART __attribute__((noinline))

enum class Layout { rows = 3, columns = 7 };
struct Extent { int width, height; };
struct Named { std::string name = "a, {b} = \"c\""; char tag[8] = "x}, y"; short id = -5; };
struct Plan : Named {
    Extent extent;
    Layout layout;
    bool padded;
    float scale;
    unsigned char level;
    union { int bits; unsigned raw; };
    int strides[3];
    Extent *tile;
    Extent *broken;
};

long total_rows;
static int retries = 2;
constexpr int BLOCK = 96;

APART void fault() {
    long base = 16;
    int offset = 0;
    void *arguments[] = {&base, &offset, &offset};
    cuLaunchKernel(stub_kernel("poke", 0), 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr);
    cuCtxSynchronize();
    asm volatile("");
}

static inline __attribute__((always_inline)) void submit(size_t bytes) {
    fault();
    SHOW("submit", "bytes", bytes);
}

class Solver {
  public:
    explicit Solver(int n) : count_(n), cells_(n + 1), owned_(new Extent{n + 2, 1}), shared_(new Extent{n + 3, 1}) {}

    APART void step(const Plan &plan, int pass) {
        int doubled = pass * 2;
        auto work = [=, &plan](int part) APART {
            submit(size_t(part) * count_ * 100000000);
            SHOW("operator()", "part", part);
            SHOW("operator()", "doubled", doubled);
            SHOW("operator()", "plan.extent.width", plan.extent.width);
            SHOW("operator()", "this.count_", count_);
        };
        work(pass + 1);
        SHOW("step", "pass", pass);
        SHOW("step", "this.count_", count_);
        SHOW("step", "this.cells_.size()", cells_.size());
        SHOW("step", "this.owned_.width", owned_->width);
        SHOW("step", "this.shared_.width", shared_->width);
        SHOW("step", "plan.extent.height", plan.extent.height);
        SHOW("step", "plan.layout", int(plan.layout));
        SHOW("step", "plan.padded", plan.padded);
        SHOW("step", "plan.scale", plan.scale);
        SHOW("step", "plan.level", plan.level);
        SHOW("step", "plan.bits", plan.bits);
        SHOW("step", "plan.id", plan.id);
        SHOW("step", "plan.strides[2]", plan.strides[2]);
        SHOW("step", "plan.tile.height", plan.tile->height);
        SHOW("step", "plan.name.size()", plan.name.size());
    }

  private:
    int count_;
    std::vector<double> cells_;
    std::unique_ptr<Extent> owned_;
    std::shared_ptr<Extent> shared_;
};

APART int descend(int depth, Solver &solver, const Plan &plan) {
    if (depth == 0) return solver.step(plan, plan.bits), rand();
    int deeper =
        descend(depth - 1, solver, plan);
    SHOW("descend", "depth", depth);
    return deeper ^ rand();
}

APART void run(int n) {
    static int runs = 10;
    runs += n, retries += n, total_rows = n * 1000000000L;
    Plan plan{{}, {n, -n}, Layout::columns, true, 2.0f, '}', {n + 4}, {1, n, n * n}, new Extent{8, n + 5}, (Extent *)8};
    Solver solver(n);
    std::array<int, 2> shape{n, n + 6};
    asm volatile("" : : "r"(&shape) : "memory");
    for (int i = n; i < n + 1; i++) descend(2, solver, plan), SHOW("run", "i", i);
    volatile int later = n;
    SHOW("run", "n", later);
    SHOW("run", "shape[1]", shape[1]);
    SHOW("run", "runs", runs);
    SHOW("run", "retries", retries);
    SHOW("run", "total_rows", total_rows);
    SHOW("run", "BLOCK", BLOCK);
    SHOW("run", "solver.cells_.size()", n + 1);
    delete plan.tile;
}

int main(int count, char **words) {
    cuInit(0);
    if (count > 2) std::thread(run, atoi(words[1])).join();
    else run(atoi(words[1]));
}
