#pragma once

#include "runtime/backend.h"

namespace xmutest {

/// The parameters of one dropout call. `seed` determines the mask of the CPU kernels; ATen operators use LibTorch's
/// global generator instead.
struct DropoutParams {
  double rate = 0;
  int64_t seed = 0;

  void save(AutogradContext* context) const {
    context->saved_data["rate"] = rate;
    context->saved_data["seed"] = seed;
  }
  static DropoutParams load(AutogradContext* context) {
    return {.rate = context->saved_data["rate"].toDouble(), .seed = context->saved_data["seed"].toInt()};
  }
};

/// Returns a new seed for each dropout call. A null generator disables dropout.
using SeedGenerator = std::function<uint64_t()>;

inline DropoutParams make_dropout_params(double rate, const SeedGenerator& seed_generator) {
  return seed_generator ? DropoutParams{.rate = rate, .seed = static_cast<int64_t>(seed_generator())} : DropoutParams();
}

Tensor apply_dropout(const Tensor& x, DropoutParams dropout, const Backend& backend);

}  // namespace xmutest
