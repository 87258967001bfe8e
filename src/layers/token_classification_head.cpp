#include "token_classification_head.h"

#include "ops/cudnn.h"

namespace xmutest {

Tensor TokenClassificationHead::operator()(const Tensor& hidden_states, std::span<const int64_t> cu_seqlens) const {
  if (gru_weights.empty()) return classifier(hidden_states).flatten();
  const CudnnRnnGuard guard(hidden_states.device());
  const TimeMajorOrder order(cu_seqlens, hidden_states.device());
  const Tensor initial_state =
      at::zeros({2, std::ssize(cu_seqlens) - 1, gru_weights[1].size(1)}, hidden_states.options());
  const Tensor gru_output = std::get<0>(at::gru(hidden_states.index_select(0, order.token_indices), order.batch_sizes,
                                                initial_state, gru_weights,
                                                /*has_biases=*/true, /*num_layers=*/1, /*dropout=*/0,
                                                /*train=*/at::GradMode::is_enabled(), /*bidirectional=*/true));
  return order.restore_packed_order(classifier(gru_output).flatten());
}

}  // namespace xmutest
