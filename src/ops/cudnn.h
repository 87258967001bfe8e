#pragma once

#include "runtime/torch.h"

namespace xmutest {

/// Configures cuDNN for a recurrent operator. Disables TF32, which has only three significant digits, and suppresses
/// the warning about non-contiguous weights, since copying weights of this size costs next to nothing.
class CudnnRnnGuard {
 public:
  explicit CudnnRnnGuard(at::Device device) {
    if (device.is_cuda()) at::globalContext().setAllowTF32CuDNN(false);
  }

 private:
  struct NullWarningHandler : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  };

  NullWarningHandler warning_handler_;
  c10::WarningUtils::WarningHandlerGuard guard_{&warning_handler_};
};

}  // namespace xmutest
