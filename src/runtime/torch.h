#pragma once

// The precompiled header: the parts of LibTorch that the module uses.
#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/version.h>

static_assert(TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 210, "xmutest needs LibTorch 2.10 or later");

namespace xmutest {

using at::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

}  // namespace xmutest
