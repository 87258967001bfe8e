#include "embedding.h"

#include "runtime/packed_batch.h"

namespace xmutest {

Embedding::Embedding(std::shared_ptr<const WeightSource> source, std::string name, int64_t vocab_size,
                     int64_t embedding_dim, std::span<const int64_t> resident_ids, at::Device device)
    : source_(std::move(source)),
      name_(std::move(name)),
      shape_{vocab_size, embedding_dim},
      resident_weight_(source_->read_rows(name_, shape_, resident_ids).to(device)),
      resident_index_by_id_(static_cast<size_t>(vocab_size), -1) {
  for (int32_t resident_index = 0; const int64_t id : resident_ids)
    resident_index_by_id_[static_cast<size_t>(id)] = resident_index++;
}

Tensor Embedding::forward(std::span<const int64_t> ids) const {
  std::vector<int64_t> resident_indices;
  std::vector<int64_t> resident_positions;
  for (int64_t position = 0; const int64_t id : ids) {
    if (const int32_t resident_index = resident_index_by_id_.at(static_cast<size_t>(id)); resident_index >= 0) {
      resident_indices.push_back(resident_index);
      resident_positions.push_back(position);
    }
    ++position;
  }
  const at::Device device = resident_weight_.device();
  // The sparse gradient has one row per token of the batch, not one per resident id.
  Tensor embeddings =
      at::embedding(resident_weight_, make_index_tensor(resident_indices, device), -1, false, /*sparse=*/true);
  if (resident_indices.size() == ids.size()) return embeddings;
  return source_->read_rows(name_, shape_, ids)
      .to(device)
      .index_copy_(0, make_index_tensor(resident_positions, device), embeddings);
}

}  // namespace xmutest
