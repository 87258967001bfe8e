#include "attention.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "simd.h"

// Most sequences are n-grams of 3 to 8 tokens, for which a general attention operator is dominated by its setup cost.
// The CPU kernel copies one head of one sequence into the L1 cache and computes it there.
namespace xmutest {
namespace {

/// A reusable fp32 matrix whose dimensions are padded to multiples of 16, so that loops need no remainder handling. The
/// padding holds stale values, which affect only other padding.
class ScratchMatrix {
 public:
  void resize(int64_t row_count, int64_t column_count) {
    stride_ = round_up_to_tile(column_count);
    if (round_up_to_tile(row_count) * stride_ > capacity_) reserve(round_up_to_tile(row_count) * stride_);
  }
  float* row(int64_t i) { return values_ + i * stride_; }
  [[nodiscard]] int64_t stride() const { return stride_; }
  /// Returns a function that maps (i, j) to a reference to the element (i, column + j).
  auto make_column_accessor(int64_t column) {
    return [column_data = row(0) + column, row_stride = stride_](int64_t i, size_t j) -> float& {
      return (column_data + i * row_stride)[j];
    };
  }

  template <class T>
  void load(const T* source, int64_t source_stride, int64_t row_count, int64_t column_count) {
    resize(row_count, column_count);
    for (int64_t i = 0; i < row_count; ++i) {
      float* out = row(i);
      for_each_column(column_count, [&](int64_t j) { out[j] = to_float(source[i * source_stride + j]); });
    }
  }

  template <class T>
  void load_transposed(const T* source, int64_t source_stride, int64_t source_row_count, int64_t source_column_count) {
    resize(source_column_count, source_row_count);
    float* out = row(0);
    const int64_t row_stride = stride_;
    for (int64_t i = 0; i < source_row_count; ++i) {
      for_each_column(source_column_count,
                      [&](int64_t j) { out[j * row_stride + i] = to_float(source[i * source_stride + j]); });
    }
  }

  template <class T>
  void store(T* destination, int64_t destination_stride, int64_t row_count, int64_t column_count) {
    for (int64_t i = 0; i < row_count; ++i) {
      const float* source_row = row(i);
      for_each_column(column_count,
                      [&](int64_t j) { destination[i * destination_stride + j] = from_float<T>(source_row[j]); });
    }
  }

 private:
  /// Specialized for head_dim 64, which nearly every encoder has, so that the compiler unrolls the loop fully.
  template <class Visitor>
  static void for_each_column(int64_t column_count, const Visitor& visitor) {
    constexpr int64_t kCommonColumnCount = 64;
    if (column_count == kCommonColumnCount) {
#pragma omp simd
      for (int64_t j = 0; j < kCommonColumnCount; ++j) visitor(j);
    } else {
      for (int64_t j = 0; j < column_count; ++j) visitor(j);
    }
  }

  /// Allocates through ATen, whose storage is aligned for SIMD.
  [[gnu::noinline]] void reserve(int64_t capacity) {
    storage_ = at::zeros({capacity}, at::kFloat);
    values_ = get_data_pointer<float>(storage_);
    capacity_ = capacity;
  }

  static int64_t round_up_to_tile(int64_t size) { return (size + 15) / 16 * 16; }
  Tensor storage_;
  float* values_ = nullptr;
  int64_t capacity_ = 0;
  int64_t stride_ = 0;
};

/// Returns the number of keys that the block of 16 queries containing `query` can attend to.
int64_t count_visible_keys(int64_t query, int64_t key_count, bool is_causal) {
  return is_causal ? std::min(key_count, query / 16 * 16 + 16) : key_count;
}

/// Which operand of a matmul is the [key_count, query_count] score matrix.
enum class ScoreOperand : uint8_t { result, a_data, left_transposed };

/// out[m, n] = a[m, k] b[k, n]. If `is_causal`, skips the fully masked blocks of the score matrix.
template <int VectorWidth, ScoreOperand Operand>
void multiply_matrices(ScratchMatrix& a, ScratchMatrix& b, ScratchMatrix& out, int64_t m, int64_t k, int64_t n,
                       bool is_causal) {
  using Vector [[gnu::vector_size(VectorWidth * sizeof(float))]] = float;
  constexpr int64_t kTileRows = 8;
  constexpr bool kIsTransposed = Operand == ScoreOperand::left_transposed;
  out.resize(m, n);
  const int64_t row_stride = kIsTransposed ? 1 : a.stride();
  const int64_t column_stride = kIsTransposed ? a.stride() : 1;
  for (int64_t j = 0; j < n; j += VectorWidth) {
    for (int64_t i = 0; i < count_visible_keys(j, m, is_causal && Operand == ScoreOperand::result); i += kTileRows) {
      Vector sums[kTileRows] = {};  // NOLINT(*-avoid-c-arrays): a template argument would lose the attribute.
      const int64_t begin = is_causal && Operand == ScoreOperand::a_data ? i : 0;
      const int64_t end = count_visible_keys(i, k, is_causal && kIsTransposed);
      const float* a_data = a.row(0) + i * row_stride + begin * column_stride;
      for (int64_t p = begin; p < end; ++p, a_data += column_stride) {
        Vector b_vector;
        std::memcpy(&b_vector, b.row(p) + j, sizeof b_vector);
        for (int64_t r = 0; r < kTileRows; ++r) sums[r] += a_data[r * row_stride] * b_vector;
      }
      for (int64_t r = 0; r < kTileRows; ++r) std::memcpy(out.row(i + r) + j, &sums[r], sizeof(Vector));
    }
  }
}

/// Computes attention for one head of one sequence per task. The attention weights are stored as [key_count,
/// query_count], so that each query's softmax stays in one SIMD lane and needs no horizontal reduction.
template <class T, int VectorWidth>
class HeadKernel {
 public:
  HeadKernel(const Tensor& qkv, const VarlenLayout& layout, int64_t num_heads, DropoutParams dropout)
      : qkv_(get_data_pointer<T>(qkv)),
        layout_(layout),
        num_heads_(num_heads),
        hidden_size_(qkv.size(1) / 3),
        head_dim_(hidden_size_ / num_heads),
        scale_(1 / std::sqrt(static_cast<float>(head_dim_))),
        dropout_mask_(dropout.rate, dropout.seed) {}

  void forward(int64_t task_index, T* out) {
    compute_weights(task_index);
    if (dropout_mask_.is_active()) apply_dropout(weights_, weights_);
    value_.load(qkv_ + qkv_offset_ + 2 * hidden_size_, 3 * hidden_size_, key_count_, head_dim_);
    multiply_matrices<VectorWidth, ScoreOperand::left_transposed>(weights_, value_, result_, query_count_, key_count_,
                                                                  head_dim_, layout_.is_causal);
    result_.store(out + output_offset_, hidden_size_, query_count_, head_dim_);
  }

  void backward(int64_t task_index, const T* d_out, T* d_qkv) {
    compute_weights(task_index);
    apply_dropout(weights_, d_scores_);
    operand_.load(d_out + output_offset_, hidden_size_, query_count_, head_dim_);
    multiply_matrices<VectorWidth, ScoreOperand::a_data>(d_scores_, operand_, result_, key_count_, query_count_,
                                                         head_dim_, layout_.is_causal);
    result_.store(d_qkv + qkv_offset_ + 2 * hidden_size_, 3 * hidden_size_, key_count_, head_dim_);

    value_.load(qkv_ + qkv_offset_ + 2 * hidden_size_, 3 * hidden_size_, key_count_, head_dim_);
    operand_.load_transposed(d_out + output_offset_, hidden_size_, query_count_, head_dim_);
    multiply_matrices<VectorWidth, ScoreOperand::result>(value_, operand_, d_scores_, key_count_, head_dim_,
                                                         query_count_, layout_.is_causal);
    apply_dropout(d_scores_, d_scores_);
    for (int64_t query = 0; query < query_count_; query += VectorWidth) apply_softmax_backward(query);

    multiply_matrices<VectorWidth, ScoreOperand::left_transposed>(d_scores_, key_, result_, query_count_, key_count_,
                                                                  head_dim_, layout_.is_causal);
    result_.store(d_qkv + qkv_offset_, 3 * hidden_size_, query_count_, head_dim_);
    operand_.load(qkv_ + qkv_offset_, 3 * hidden_size_, query_count_, head_dim_);
    multiply_matrices<VectorWidth, ScoreOperand::a_data>(d_scores_, operand_, result_, key_count_, query_count_,
                                                         head_dim_, layout_.is_causal);
    result_.store(d_qkv + qkv_offset_ + hidden_size_, 3 * hidden_size_, key_count_, head_dim_);
  }

 private:
  using QueryVector = std::array<float, VectorWidth>;

  void compute_weights(int64_t task_index) {
    const auto sequence_index = static_cast<size_t>(task_index / num_heads_);
    key_count_ = layout_.get_key_count(sequence_index);
    query_count_ = layout_.get_query_count(sequence_index);
    qkv_offset_ = layout_.cu_seqlens_k[sequence_index] * 3 * hidden_size_ + task_index % num_heads_ * head_dim_;
    output_offset_ = layout_.cu_seqlens_q[sequence_index] * hidden_size_ + task_index % num_heads_ * head_dim_;
    dropout_offset_ = layout_.cu_seqlens_k[sequence_index] * num_heads_ + task_index % num_heads_;
    key_.load(qkv_ + qkv_offset_ + hidden_size_, 3 * hidden_size_, key_count_, head_dim_);
    operand_.load_transposed(qkv_ + qkv_offset_, 3 * hidden_size_, query_count_, head_dim_);
    multiply_matrices<VectorWidth, ScoreOperand::result>(key_, operand_, weights_, key_count_, head_dim_, query_count_,
                                                         layout_.is_causal);
    for (int64_t query = 0; query < query_count_; query += VectorWidth) apply_softmax(query);
  }

  /// Calls `visit(key, lane)` for each visible key from `first_key` on, and each query `first_query + lane` of one SIMD
  /// vector.
  template <class Visitor>
  void for_each_key_and_lane(int64_t first_query, const Visitor& visitor, int64_t first_key = 0) const {
    const int64_t end = count_visible_keys(first_query, key_count_, layout_.is_causal);
    for (int64_t key = first_key; key < end; ++key) {
#pragma omp simd
      for (size_t lane = 0; lane < VectorWidth; ++lane) visitor(key, lane);
    }
  }

  void apply_causal_mask(int64_t first_query, float value) {
    if (!layout_.is_causal) return;
    const auto get_weight = weights_.make_column_accessor(first_query);
    const auto overwrite_masked_weight = [&](int64_t key, size_t lane) {
      if (key > first_query + static_cast<int64_t>(lane)) get_weight(key, lane) = value;
    };
    for_each_key_and_lane(first_query, overwrite_masked_weight, first_query);
  }

  void apply_softmax(int64_t first_query) {
    const auto get_weight = weights_.make_column_accessor(first_query);
    const float scale = scale_;
    QueryVector max_score;
    max_score.fill(std::numeric_limits<float>::lowest());
    QueryVector sum{};
    apply_causal_mask(first_query, max_score[0]);
    for_each_key_and_lane(first_query, [&](int64_t key, size_t lane) {
      const float value = get_weight(key, lane);
      const float current_max = max_score[lane];
      max_score[lane] = value > current_max ? value : current_max;
    });
    for_each_key_and_lane(first_query, [&](int64_t key, size_t lane) {
      sum[lane] += get_weight(key, lane) = exp_nonpositive((get_weight(key, lane) - max_score[lane]) * scale);
    });
    for_each_key_and_lane(first_query, [&](int64_t key, size_t lane) { get_weight(key, lane) /= sum[lane]; });
    apply_causal_mask(first_query, 0);
  }

  void apply_softmax_backward(int64_t first_query) {
    const auto get_weight = weights_.make_column_accessor(first_query);
    const auto get_gradient = d_scores_.make_column_accessor(first_query);
    const float scale = scale_;
    QueryVector mean{};
    for_each_key_and_lane(
        first_query, [&](int64_t key, size_t lane) { mean[lane] += get_weight(key, lane) * get_gradient(key, lane); });
    for_each_key_and_lane(first_query, [&](int64_t key, size_t lane) {
      get_gradient(key, lane) = scale * get_weight(key, lane) * (get_gradient(key, lane) - mean[lane]);
    });
  }

  void apply_dropout(ScratchMatrix& source, ScratchMatrix& destination) {
    constexpr int64_t kMaxQueryCount = 4096;
    destination.resize(key_count_, query_count_);
    const DropoutMask mask = dropout_mask_;
    const int64_t key_stride = num_heads_ * kMaxQueryCount;
    for (int64_t query = 0; query < query_count_; query += VectorWidth) {
      const auto get_source = source.make_column_accessor(query);
      const auto get_destination = destination.make_column_accessor(query);
      const int64_t mask_offset = dropout_offset_ * kMaxQueryCount + query;
      for_each_key_and_lane(query, [&](int64_t key, size_t lane) {
        get_destination(key, lane) =
            get_source(key, lane) * mask(mask_offset + key * key_stride + static_cast<int64_t>(lane));
      });
    }
  }

  const T* qkv_;
  const VarlenLayout& layout_;
  int64_t num_heads_, hidden_size_, head_dim_;
  float scale_;
  DropoutMask dropout_mask_;
  int64_t key_count_ = 0, query_count_ = 0, qkv_offset_ = 0, output_offset_ = 0, dropout_offset_ = 0;
  ScratchMatrix key_, value_, operand_, weights_, result_, d_scores_;
};

/// Calls `callback(kernel, task, type_tag)` in parallel for each head of each sequence.
template <class Callback>
void for_each_head(const Tensor& qkv, const VarlenLayout& layout, int64_t num_heads, DropoutParams dropout,
                   const Callback& callback) {
  dispatch_dtype(qkv, [&]<class T>(T type_tag) {
    at::parallel_for(0, static_cast<int64_t>(layout.sequence_count()) * num_heads, 1, [&](int64_t begin, int64_t end) {
      dispatch_simd([&](auto vector_width) {
        HeadKernel<T, decltype(vector_width)::value> kernel(qkv, layout, num_heads, dropout);
        for (int64_t task_index = begin; task_index < end; ++task_index) callback(kernel, task_index, type_tag);
      });
    });
  });
}

struct CpuAttention : torch::autograd::Function<CpuAttention> {
  static Tensor forward(AutogradContext* context, const Tensor& qkv, const VarlenLayout* layout, int64_t num_heads,
                        DropoutParams dropout) {
    context->save_for_backward({qkv});
    context->saved_data["cu_seqlens_k"] = layout->cu_seqlens_k;
    context->saved_data["cu_seqlens_q"] = layout->cu_seqlens_q;
    context->saved_data["causal"] = layout->is_causal;
    context->saved_data["num_heads"] = num_heads;
    dropout.save(context);
    Tensor out = at::empty({layout->output_row_count, qkv.size(1) / 3}, qkv.options());
    out.slice(0, layout->cu_seqlens_q.back()).zero_();
    for_each_head(qkv, *layout, num_heads, dropout, [&]<class T>(auto& kernel, int64_t task_index, T /*type_tag*/) {
      kernel.forward(task_index, get_data_pointer<T>(out));
    });
    return out;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grad_outputs) {
    const Tensor qkv = context->get_saved_variables()[0];
    const VarlenLayout layout{.cu_seqlens_k = context->saved_data["cu_seqlens_k"].toIntVector(),
                              .cu_seqlens_q = context->saved_data["cu_seqlens_q"].toIntVector(),
                              .is_causal = context->saved_data["causal"].toBool()};
    const Tensor d_out = grad_outputs[0].contiguous();
    const Tensor d_qkv = at::empty_like(qkv);
    d_qkv.slice(0, layout.cu_seqlens_q == layout.cu_seqlens_k ? layout.cu_seqlens_k.back() : 0).zero_();
    for_each_head(qkv, layout, context->saved_data["num_heads"].toInt(), DropoutParams::load(context),
                  [&]<class T>(auto& kernel, int64_t task_index, T /*type_tag*/) {
                    kernel.backward(task_index, get_data_pointer<T>(d_out), get_data_pointer<T>(d_qkv));
                  });
    return {d_qkv, {}, {}, {}};
  }
};

/// Pads the sequences [begin, end) to a common length and computes their attention. `qkv_tensors` holds the queries,
/// keys and values, each [num_tokens, num_heads, head_dim].
Tensor attend_padded_group(std::span<const Tensor> qkv_tensors, const VarlenLayout& layout, size_t begin, size_t end,
                           double dropout) {
  int64_t max_length = 0;
  int64_t max_query_count = 0;
  for (size_t sequence_index = begin; sequence_index < end; ++sequence_index) {
    max_length = std::max(max_length, layout.get_key_count(sequence_index));
    max_query_count = std::max(max_query_count, layout.get_query_count(sequence_index));
  }
  std::vector<int64_t> key_indices;
  std::vector<int64_t> key_mask;
  std::vector<int64_t> query_indices;
  std::vector<int64_t> unpadded_indices;  // Indices of the queries that are not padding.
  for (size_t sequence_index = begin; sequence_index < end; ++sequence_index) {
    for (int64_t i = 0; i < max_length; ++i) {
      key_indices.push_back(layout.cu_seqlens_k[sequence_index] +
                            std::min(i, layout.get_key_count(sequence_index) - 1));
      key_mask.push_back(i < layout.get_key_count(sequence_index) ? 1 : 0);
      if (i < layout.get_query_count(sequence_index)) unpadded_indices.push_back(std::ssize(query_indices));
      if (i < max_query_count) query_indices.push_back(key_indices.back());
    }
  }
  const at::Device device = qkv_tensors[0].device();
  const auto gather_padded_rows = [&](const Tensor& tensor, std::span<const int64_t> indices, int64_t length) {
    return tensor.index_select(0, make_index_tensor(indices, device)).unflatten(0, {-1, length}).transpose(1, 2);
  };
  // The padding is on the right, so the causal mask already hides it.
  std::optional<Tensor> mask;
  if (!layout.is_causal) mask = make_index_tensor(key_mask, device).view({-1, 1, 1, max_length}).to(at::kBool);
  const Tensor out = at::scaled_dot_product_attention(
      gather_padded_rows(qkv_tensors[0], query_indices, max_query_count),
      gather_padded_rows(qkv_tensors[1], key_indices, max_length),
      gather_padded_rows(qkv_tensors[2], key_indices, max_length), mask, dropout, layout.is_causal);
  return out.transpose(1, 2).flatten(0, 1).flatten(1).index_select(0, make_index_tensor(unpadded_indices, device));
}

/// Groups consecutive sequences that are more than half as long as the group's first, which bounds the padding.
Tensor compute_padded_attention(std::span<const Tensor> qkv_tensors, const VarlenLayout& layout, double dropout) {
  std::vector<Tensor> group_outputs;
  for (size_t begin = 0, end = 0; begin < layout.sequence_count(); begin = end) {
    while (end < layout.sequence_count() && 2 * layout.get_key_count(end) > layout.get_key_count(begin)) ++end;
    group_outputs.push_back(attend_padded_group(qkv_tensors, layout, begin, end, dropout));
  }
  return at::cat(group_outputs);
}

Tensor compute_flash_attention(std::span<const Tensor> qkv_tensors, const VarlenLayout& layout, double dropout) {
  int64_t max_length = 0;
  for (size_t sequence_index = 0; sequence_index < layout.sequence_count(); ++sequence_index)
    max_length = std::max(max_length, layout.get_key_count(sequence_index));
  const Tensor queries =
      layout.query_indices.defined() ? qkv_tensors[0].index_select(0, layout.query_indices) : qkv_tensors[0];
  return std::get<0>(at::_flash_attention_forward(queries, qkv_tensors[1], qkv_tensors[2], layout.device_cu_seqlens_q,
                                                  layout.device_cu_seqlens_k, max_length, max_length, dropout,
                                                  layout.is_causal,
                                                  /*return_debug_mask=*/false))
      .flatten(1);
}

}  // namespace

Tensor varlen_attention(const Tensor& qkv, const VarlenLayout& layout, int64_t num_heads, DropoutParams dropout,
                        const Backend& backend) {
  if (backend.use_cpu_kernels) return CpuAttention::apply(qkv, &layout, num_heads, dropout);
  const std::vector<Tensor> qkv_tensors = qkv.view({qkv.size(0), 3, num_heads, -1}).unbind(1);
  const bool use_flash_attention = backend.has_flash_attention() && qkv_tensors[0].size(2) % 8 == 0;
  return (use_flash_attention ? compute_flash_attention : compute_padded_attention)(qkv_tensors, layout, dropout.rate);
}

}  // namespace xmutest
