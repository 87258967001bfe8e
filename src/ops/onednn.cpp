#include "onednn.h"

#include <ATen/core/dispatch/Dispatcher.h>

namespace xmutest::onednn {
namespace {

constexpr int64_t kBatchSizeHint = 256;

Tensor call_operator(const char* name, torch::jit::Stack arguments) {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(arguments);
  return arguments.front().toTensor();
}

using Scalars = c10::List<std::optional<at::Scalar>>;

}  // namespace

bool is_available() {
  return at::hasMKLDNN();
}

Tensor pack_weight(const Tensor& weight) {
  return call_operator("mkldnn::_reorder_linear_weight", {weight, kBatchSizeHint});
}

Tensor linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias, bool apply_gelu) {
  return call_operator("mkldnn::_linear_pointwise", {x, weight, bias, apply_gelu ? "gelu" : "none", Scalars(), "none"});
}

Tensor pack_int8_weight(const Tensor& weight) {
  return call_operator("onednn::qlinear_prepack", {weight, std::vector<int64_t>{kBatchSizeHint, weight.size(1)}});
}

Tensor linear_int8(const Tensor& x, const Tensor& weight, const Tensor& scales, const Tensor& bias,
                   at::ScalarType dtype) {
  static const Tensor zero_point = at::zeros({1}, at::kLong);
  return call_operator("onednn::qlinear_pointwise",
                       {x, 1.0, 0, weight, scales, zero_point, bias, 1.0, 0, dtype, "none", Scalars(), ""});
}

}  // namespace xmutest::onednn
