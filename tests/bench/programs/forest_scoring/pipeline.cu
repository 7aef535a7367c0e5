#include "kernels.cuh"

namespace {

constexpr unsigned BLOCK = 256;

struct DeviceData {
   ColumnStore<float> values;
   BinStore bins;
   Span<float> cuts, labels, margins;
   Span<int> cut_offsets, bin_offsets, tree_offsets, leaves;
   Span<Node> nodes;
   Span<GradPair> gradients, histograms;
};

DeviceData LayOut(Arena& arena, const Table& table, const Forest& forest) {
   DeviceData d{};
   d.values = ColumnStore<float>::Carve(arena, table.n_rows, table.n_features);
   d.bins = BinStore::Carve(arena, table.n_rows, table.n_features);
   d.cuts = arena.Take<float>(table.cuts.size());
   d.cut_offsets = arena.Take<int>(table.n_features + 1);
   d.bin_offsets = arena.Take<int>(table.n_features + 1);
   d.nodes = arena.Take<Node>(forest.nodes.size());
   d.tree_offsets = arena.Take<int>(forest.NumTrees() + 1);
   d.labels = arena.Take<float>(table.n_rows);
   d.margins = arena.Take<float>(table.n_rows);
   d.leaves = arena.Take<int>(table.n_rows);
   d.gradients = arena.Take<GradPair>(table.n_rows);
   d.histograms = arena.Take<GradPair>(forest.LastTreeSize() * table.bin_offsets.back());
   return d;
}

template <typename T>
void Upload(Span<T> to, const T* from, cudaStream_t stream) {
   CU_TRY(cudaMemcpyAsync(to.ptr, from, to.Bytes(), cudaMemcpyHostToDevice, stream));
}

template <typename T>
std::vector<T> Download(Span<T> from, cudaStream_t stream) {
   std::vector<T> to(from.size);
   CU_TRY(cudaMemcpyAsync(to.data(), from.ptr, from.Bytes(), cudaMemcpyDeviceToHost, stream));
   CU_TRY(cudaStreamSynchronize(stream));
   return to;
}

dim3 Cover(int items, int layers = 1) { return dim3((items + BLOCK - 1) / BLOCK, layers); }

// Kernel and arguments share one parameter pack, so a wrong argument type fails to compile.
template <typename... Args>
cudaGraphNode_t AddKernel(cudaGraph_t graph, const std::vector<cudaGraphNode_t>& after, dim3 grid,
                          void (*kernel)(Args...), Args... args) {
   void* slots[] = {&args...};
   cudaKernelNodeParams params{};
   params.func = reinterpret_cast<void*>(kernel);
   params.gridDim = grid;
   params.blockDim = dim3(BLOCK);
   params.kernelParams = slots;
   cudaGraphNode_t node = nullptr;
   CU_TRY(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &params));
   return node;
}

cudaGraphNode_t AddClear(cudaGraph_t graph, Span<GradPair> target) {
   cudaMemsetParams params{};
   params.dst = target.ptr;
   params.elementSize = sizeof(std::uint32_t);
   params.width = target.Bytes() / params.elementSize;
   params.height = 1;
   cudaGraphNode_t node = nullptr;
   CU_TRY(cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &params));
   return node;
}

void AddStages(cudaGraph_t graph, const DeviceData& d, const Table& table, const Forest& forest) {
   const int n_bins = table.bin_offsets.back();
   const dim3 rows = Cover(table.n_rows);
   const dim3 cells = Cover(table.n_rows, table.n_features);
   const Span<Node> last_tree = d.nodes.Slice(forest.LastRoot(), forest.LastTreeSize());

   const auto cleared = AddClear(graph, d.histograms);
   const auto binned = AddKernel(graph, {}, cells, Quantise, d.values, d.cuts, d.cut_offsets, d.bins);
   const auto scored = AddKernel(graph, {binned}, rows, Predict, d.bins, d.nodes, d.tree_offsets, d.labels,
                                 d.margins, d.gradients);
   const auto placed = AddKernel(graph, {binned}, rows, AssignLeaves, d.bins, last_tree, d.leaves);
   const auto filled = AddKernel(graph, {cleared, scored, placed}, cells, FillLeafHistograms, d.bins,
                                 d.bin_offsets, d.leaves, d.gradients, d.histograms, n_bins);
   AddKernel(graph, {filled}, Cover(n_bins), SumIntoParents, last_tree, d.histograms, n_bins);
}

}  // namespace

Scores ScoreOnDevice(const Table& table, const Forest& forest) {
   Arena arena;
   LayOut(arena, table, forest);
   arena.Commit();
   const DeviceData d = LayOut(arena, table, forest);
   const auto feed = Acquire<cudaStreamDestroy>(cudaStreamCreateWithFlags, cudaStreamNonBlocking);
   const auto work = Acquire<cudaStreamDestroy>(cudaStreamCreateWithFlags, cudaStreamNonBlocking);
   const auto fed = Acquire<cudaEventDestroy>(cudaEventCreateWithFlags, cudaEventDisableTiming);

   // The table has its own stream, so that the small model does not queue behind it.
   for (int f = 0; f < table.n_features; ++f)
      Upload(d.values.Column(f), table.values.data() + std::size_t(f) * table.n_rows, feed.get());
   Upload(d.labels, table.labels.data(), feed.get());
   CU_TRY(cudaEventRecord(fed.get(), feed.get()));
   Upload(d.cuts, table.cuts.data(), work.get());
   Upload(d.cut_offsets, table.cut_offsets.data(), work.get());
   Upload(d.bin_offsets, table.bin_offsets.data(), work.get());
   Upload(d.nodes, forest.nodes.data(), work.get());
   Upload(d.tree_offsets, forest.tree_offsets.data(), work.get());

   const auto graph = Acquire<cudaGraphDestroy>(cudaGraphCreate, 0u);
   AddStages(graph.get(), d, table, forest);
   const auto runnable = Acquire<cudaGraphExecDestroy>(cudaGraphInstantiateWithFlags, graph.get(), 0ull);
   CU_TRY(cudaStreamWaitEvent(work.get(), fed.get(), 0));
   CU_TRY(cudaGraphLaunch(runnable.get(), work.get()));
   return {Download(d.margins, work.get()), Download(d.histograms, work.get())};
}
