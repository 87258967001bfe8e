#pragma once

#include <memory>

#include "runtime/backend.h"
#include "runtime/weight_source.h"

namespace xmutest {

/// A word embedding matrix that is only partly loaded. It holds most of a multilingual encoder's parameters, and a
/// corpus uses a few percent of it. Only the rows `resident_ids` are in memory and trainable; the others are read from
/// `source` on demand.
class Embedding {
 public:
  Embedding(std::shared_ptr<const WeightSource> source, std::string name, int64_t vocab_size, int64_t embedding_dim,
            std::span<const int64_t> resident_ids, at::Device device);

  /// Returns [ids.size(), embedding_dim].
  [[nodiscard]] Tensor forward(std::span<const int64_t> ids) const;
  [[nodiscard]] const Tensor& resident_weight() const { return resident_weight_; }

 private:
  std::shared_ptr<const WeightSource> source_;
  std::string name_;
  std::array<int64_t, 2> shape_;
  Tensor resident_weight_;
  /// For each token id, its row in `resident_weight_`, or -1 if it is not resident.
  std::vector<int32_t> resident_index_by_id_;
};

}  // namespace xmutest
