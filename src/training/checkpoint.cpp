#include "checkpoint.h"

#include "inference/stored_weights.h"
#include "xmutest/util/error.h"

namespace xmutest {

void save_training_state(const fs::path& path, const AdamW& optimizer, const TrainerState& state) {
  std::vector<TensorToSave> tensors;
  for (const auto& [name, tensor] : optimizer.get_state_dict()) tensors.push_back(prepare_for_saving(name, tensor));
  save_safetensors(path, tensors, state.serialize());
}

TrainerState load_training_state(const fs::path& path, AdamW& optimizer) try {
  std::string metadata;
  const StateDict state_dict = open_safetensors(path, &metadata);
  TrainerState state = TrainerState::deserialize(metadata, path.string());
  for (const auto& [name, tensor] : optimizer.get_state_dict()) {
    const auto it = state_dict.find(name);
    if (it == state_dict.end()) throw UserError("checkpoint {} has no tensor {}.", path.string(), name);
    if (tensor.sizes() != it->second.shape) {
      throw UserError("checkpoint {}: tensor {} has shape {}, expected {}.", path.string(), name,
                      c10::str(at::IntArrayRef(it->second.shape)), c10::str(tensor.sizes()));
    }
    tensor.copy_(read_tensor(it->second));
  }
  optimizer.resume(static_cast<int64_t>(state.global_step));
  return state;
} catch (const UserError& error) {
  throw UserError("{} To restart the stage, delete the checkpoint.", error.what());
}

}  // namespace xmutest
