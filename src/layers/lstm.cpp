#include "lstm.h"

#include <cstring>

#include "ops/cudnn.h"
#include "ops/simd.h"

// One LSTM time step is too small for a library matmul. The CPU kernel runs a tile of four sequences through all time
// steps, so that the weights stay in the cache and no rows are reordered.
namespace xmutest {
namespace {

constexpr size_t kBatchTile = 4;

float fast_tanh(float x) {
  return 2 * sigmoid(2 * x) - 1;
}

/// out[kBatchTile, n] = input[kBatchTile, k] weights[k, n], where n is a multiple of 32.
template <int VectorWidth>
void multiply_matrices(const float* input, const float* weights, float* out, int64_t k, int64_t n) {
  using Vector [[gnu::vector_size(VectorWidth * sizeof(float))]] = float;
  for (int64_t j = 0; j < n; j += int64_t{2} * VectorWidth) {
    Vector sums[kBatchTile][2] = {};  // NOLINT(*-avoid-c-arrays): a template argument would lose the attribute.
    for (int64_t p = 0; p < k; ++p) {
      Vector lower_weights;
      Vector upper_weights;
      std::memcpy(&lower_weights, weights + p * n + j, sizeof lower_weights);
      std::memcpy(&upper_weights, weights + p * n + j + VectorWidth, sizeof upper_weights);
      for (int64_t r = 0; r < int64_t{kBatchTile}; ++r) {
        sums[r][0] += input[r * k + p] * lower_weights;
        sums[r][1] += input[r * k + p] * upper_weights;
      }
    }
    for (int64_t r = 0; r < int64_t{kBatchTile}; ++r) std::memcpy(out + r * n + j, &sums[r], sizeof sums[r]);
  }
}

/// Indexes one direction in the layer's tensors, which are [num_tokens, num_directions, ...].
struct LstmDirection {
  std::span<const int64_t> cu_seqlens;
  int64_t direction_index, num_directions, hidden_size;

  /// Calls `visit(lane, state_index, previous_index)` for each sequence of the tile at `first_sequence` that is longer
  /// than `step`. A hidden state starts at the offset state_index * hidden_size. `previous_index` is -1 at step 0.
  template <class Visitor>
  void for_each_lane(size_t first_sequence, int64_t step, const Visitor& visitor) const {
    for (size_t sequence_index = first_sequence;
         sequence_index < std::min(first_sequence + kBatchTile, cu_seqlens.size() - 1) &&
         step < get_length(sequence_index);
         ++sequence_index) {
      const int64_t row =
          direction_index == 0 ? cu_seqlens[sequence_index] + step : cu_seqlens[sequence_index + 1] - 1 - step;
      const int64_t state_index = row * num_directions + direction_index;
      visitor(static_cast<int64_t>(sequence_index - first_sequence), state_index,
              step == 0              ? -1
              : direction_index == 0 ? state_index - num_directions
                                     : state_index + num_directions);
    }
  }
  [[nodiscard]] int64_t get_length(size_t sequence_index) const {
    return cu_seqlens[sequence_index + 1] - cu_seqlens[sequence_index];
  }
  [[nodiscard]] std::vector<float> make_buffer(int64_t state_count) const {
    return std::vector<float>(kBatchTile * static_cast<size_t>(state_count * hidden_size));
  }
};

/// The activations that the forward pass saves for the backward pass.
struct SavedActivations {
  float* gates;
  float* cells;
  /// The hidden state at the start of each time step.
  float* previous_hidden;
};

template <int VectorWidth>
void run_forward(const LstmDirection& direction, size_t first_sequence, const float* transposed_weights,
                 SavedActivations activations, float* out) {
  const int64_t n = direction.hidden_size;
  std::vector<float> hidden_states = direction.make_buffer(1);
  std::vector<float> cells = direction.make_buffer(1);
  std::vector<float> recurrent_gates = direction.make_buffer(4);
  for (int64_t step = 0; step < direction.get_length(first_sequence); ++step) {
    if (step > 0)
      multiply_matrices<VectorWidth>(hidden_states.data(), transposed_weights, recurrent_gates.data(), n, 4 * n);
    direction.for_each_lane(first_sequence, step, [&](int64_t lane, int64_t state_index, int64_t /*previous_index*/) {
      float* gates = activations.gates + state_index * 4 * n;
      const float* recurrent_preactivations = recurrent_gates.data() + lane * 4 * n;
      float* hidden = hidden_states.data() + lane * n;
      float* cell = cells.data() + lane * n;
#pragma omp simd
      for (int64_t j = 0; j < n; ++j) {
        const float input_gate = gates[j] = sigmoid(gates[j] + recurrent_preactivations[j]);
        const float forget_gate = gates[n + j] = sigmoid(gates[n + j] + recurrent_preactivations[n + j]);
        const float cell_gate = gates[2 * n + j] = fast_tanh(gates[2 * n + j] + recurrent_preactivations[2 * n + j]);
        const float output_gate = gates[3 * n + j] = sigmoid(gates[3 * n + j] + recurrent_preactivations[3 * n + j]);
        activations.previous_hidden[state_index * n + j] = hidden[j];
        activations.cells[state_index * n + j] = cell[j] = forget_gate * cell[j] + input_gate * cell_gate;
        out[state_index * n + j] = hidden[j] = output_gate * fast_tanh(cell[j]);
      }
    });
  }
}

template <int VectorWidth>
void run_backward(const LstmDirection& direction, size_t first_sequence, const float* weights,
                  SavedActivations activations, const float* d_out, float* d_gates) {
  const int64_t n = direction.hidden_size;
  const std::vector<float> zeros = direction.make_buffer(1);
  std::vector<float> d_hidden_states = zeros;
  std::vector<float> d_cells = zeros;
  std::vector<float> d_preactivations = direction.make_buffer(4);
  for (int64_t step = direction.get_length(first_sequence); step-- > 0;) {
    direction.for_each_lane(first_sequence, step, [&](int64_t lane, int64_t state_index, int64_t previous_index) {
      const float* gates = activations.gates + state_index * 4 * n;
      const float* previous_cell = previous_index < 0 ? zeros.data() : activations.cells + previous_index * n;
      const float* d_next_hidden = d_hidden_states.data() + lane * n;
      float* d_cell = d_cells.data() + lane * n;
      float* d_preactivation = d_preactivations.data() + lane * 4 * n;
#pragma omp simd
      for (int64_t j = 0; j < n; ++j) {
        const float input_gate = gates[j];
        const float forget_gate = gates[n + j];
        const float cell_gate = gates[2 * n + j];
        const float output_gate = gates[3 * n + j];
        const float tanh_cell = fast_tanh(activations.cells[state_index * n + j]);
        const float d_hidden = d_out[state_index * n + j] + d_next_hidden[j];
        const float d_cell_unflushed = d_cell[j] + d_hidden * output_gate * (1 - tanh_cell * tanh_cell);
        // Flushes vanishing gradients to zero, since denormal arithmetic is slow.
        const float d_cell_total = std::abs(d_cell_unflushed) < 1e-20F ? 0.0F : d_cell_unflushed;
        d_preactivation[j] = d_cell_total * cell_gate * input_gate * (1 - input_gate);
        d_preactivation[n + j] = d_cell_total * previous_cell[j] * forget_gate * (1 - forget_gate);
        d_preactivation[2 * n + j] = d_cell_total * input_gate * (1 - cell_gate * cell_gate);
        d_preactivation[3 * n + j] =
            std::abs(d_hidden) < 1e-20F ? 0.0F : d_hidden * tanh_cell * output_gate * (1 - output_gate);
        d_cell[j] = d_cell_total * forget_gate;
      }
      std::copy_n(d_preactivation, 4 * n, d_gates + state_index * 4 * n);
    });
    if (step > 0) multiply_matrices<VectorWidth>(d_preactivations.data(), weights, d_hidden_states.data(), 4 * n, n);
  }
}

/// Calls `run(vector_width, direction, first_sequence)` in parallel for each tile of sequences in each direction.
template <class TileFunction>
void for_each_tile(std::span<const int64_t> cu_seqlens, const Tensor& weights, const TileFunction& run_tile) {
  const auto tile_count = static_cast<int64_t>((cu_seqlens.size() + kBatchTile - 2) / kBatchTile);
  at::parallel_for(0, weights.size(0) * tile_count, 1, [&](int64_t begin, int64_t end) {
    dispatch_simd([&](auto vector_width) {
      for (int64_t task_index = begin; task_index < end; ++task_index) {
        const LstmDirection direction{.cu_seqlens = cu_seqlens,
                                      .direction_index = task_index / tile_count,
                                      .num_directions = weights.size(0),
                                      .hidden_size = weights.size(2)};
        run_tile(vector_width, direction, static_cast<size_t>(task_index % tile_count) * kBatchTile);
      }
    });
  });
}

/// `inputs` is the projected input, [num_tokens, num_directions * 4 * hidden_size], and `weights` is [num_directions, 4
/// * hidden_size, hidden_size].
struct CpuLstm : torch::autograd::Function<CpuLstm> {
  static Tensor forward(AutogradContext* context, const Tensor& inputs, const Tensor& weights,
                        const VarlenLayout* layout) {
    const Tensor gates = inputs.to(at::kFloat, false, /*copy=*/true);
    const Tensor transposed_weights = weights.transpose(1, 2).contiguous();
    Tensor out = at::zeros({gates.size(0), gates.size(1) / 4}, at::kFloat);
    const Tensor cells = at::empty_like(out);
    const Tensor previous_hidden = at::zeros_like(out);
    const SavedActivations activations{get_data_pointer<float>(gates), get_data_pointer<float>(cells),
                                       get_data_pointer<float>(previous_hidden)};
    for_each_tile(
        layout->cu_seqlens_k, weights, [&](auto vector_width, const LstmDirection& direction, size_t first_sequence) {
          const float* direction_weights =
              get_data_pointer<float>(transposed_weights) + direction.direction_index * transposed_weights.stride(0);
          run_forward<decltype(vector_width)::value>(direction, first_sequence, direction_weights, activations,
                                                     get_data_pointer<float>(out));
        });
    context->save_for_backward({gates, cells, previous_hidden, weights});
    context->saved_data["starts"] = layout->cu_seqlens_k;
    context->saved_data["dtype"] = inputs.scalar_type();
    return out;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grad_outputs) {
    const variable_list saved_tensors = context->get_saved_variables();
    const Tensor& weights = saved_tensors[3];
    const std::vector<int64_t> cu_seqlens = context->saved_data["starts"].toIntVector();
    const Tensor d_out = grad_outputs[0].contiguous();
    const Tensor d_gates = at::empty_like(saved_tensors[0]);
    d_gates.slice(0, cu_seqlens.back()).zero_();
    const SavedActivations activations{get_data_pointer<float>(saved_tensors[0]),
                                       get_data_pointer<float>(saved_tensors[1]),
                                       get_data_pointer<float>(saved_tensors[2])};
    for_each_tile(cu_seqlens, weights, [&](auto vector_width, const LstmDirection& direction, size_t first_sequence) {
      const float* direction_weights = get_data_pointer<float>(weights) + direction.direction_index * weights.stride(0);
      run_backward<decltype(vector_width)::value>(direction, first_sequence, direction_weights, activations,
                                                  get_data_pointer<float>(d_out), get_data_pointer<float>(d_gates));
    });
    const at::ScalarType dtype = context->saved_data["dtype"].toScalarType();
    const Tensor d_inputs = d_gates.to(dtype);
    const variable_list hidden_states = saved_tensors[2].to(dtype).chunk(weights.size(0), 1);
    variable_list d_weights = d_inputs.chunk(weights.size(0), 1);
    for (size_t direction = 0; direction < hidden_states.size(); ++direction)
      d_weights[direction] = matmul(d_weights[direction].t(), hidden_states[direction], {});
    return {d_inputs, at::stack(d_weights).to(at::kFloat), {}};
  }
};

/// `gates` is already projected, so each direction's input weight is the slice of an identity matrix that selects its
/// columns.
Tensor aten_lstm(const Tensor& gates, std::span<const Tensor> recurrent_weights, const VarlenLayout& layout) {
  const CudnnRnnGuard guard(gates.device());
  const TimeMajorOrder order(layout.cu_seqlens_k, gates.device());
  const auto num_directions = std::ssize(recurrent_weights);
  variable_list weights;
  for (size_t direction = 0;
       const Tensor& selection_matrix : at::eye(gates.size(1), gates.options()).chunk(num_directions))
    weights.insert(weights.end(), {selection_matrix, recurrent_weights[direction++]});
  const Tensor initial_state =
      at::zeros({num_directions, std::ssize(layout.cu_seqlens_k) - 1, recurrent_weights[0].size(1)}, gates.options());
  return order.restore_packed_order(std::get<0>(
      at::lstm(gates.index_select(0, order.token_indices), order.batch_sizes, {initial_state, initial_state}, weights,
               /*has_biases=*/false, /*num_layers=*/1, /*dropout=*/0,
               /*train=*/at::GradMode::is_enabled(), /*bidirectional=*/num_directions == 2)));
}

}  // namespace

Lstm::Lstm(WeightLoader& loader, const std::string& name, int64_t input_size, RnnClassifierConfig::LstmConfig config,
           const Backend& backend)
    : backend_(backend) {
  std::vector<WeightLoader::LayerSpec> input_projections;
  for (const char* direction : {".forward", ".backward"}) {
    input_projections.emplace_back(name + direction + ".input", 4 * config.hidden_size);
    recurrent_weights_.push_back(
        loader.load_tensor(name + direction + ".state.weight", {4 * config.hidden_size, config.hidden_size}));
    if (!config.bidirectional) break;
  }
  input_projection_ = loader.load_linear(input_projections, input_size);
}

Tensor Lstm::operator()(const Tensor& x, const VarlenLayout& layout) const {
  const Tensor gates = input_projection_(x);
  if (backend_.use_cpu_kernels) return CpuLstm::apply(gates, at::stack(recurrent_weights_), &layout);
  return aten_lstm(gates.to(at::kFloat), recurrent_weights_, layout);
}

}  // namespace xmutest
