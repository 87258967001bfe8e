#pragma once

#include "dropout.h"
#include "runtime/packed_batch.h"

namespace xmutest {

/// Multi-head self-attention within each sequence of a packed batch. `qkv` is [num_tokens, 3 * hidden_size]; the result
/// is [layout.output_row_count, hidden_size].
Tensor varlen_attention(const Tensor& qkv, const VarlenLayout& layout, int64_t num_heads, DropoutParams dropout,
                        const Backend& backend);

}  // namespace xmutest
