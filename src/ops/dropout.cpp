#include "dropout.h"

#include "autograd_utils.h"
#include "simd.h"

namespace xmutest {

Tensor apply_dropout(const Tensor& x, DropoutParams dropout, const Backend& backend) {
  if (dropout.rate == 0) return x;
  if (!backend.use_cpu_kernels) return at::dropout(x, dropout.rate, true);
  const auto apply_mask = [dropout](const Tensor& tensor) {
    const Tensor input = tensor.contiguous();
    Tensor output = at::empty_like(input);
    dispatch_dtype(input, [&]<class T>(T /*type_tag*/) {
      parallel_for_simd(input.numel(), 1, [&](int64_t begin, int64_t end) {
        const DropoutMask mask(dropout.rate, dropout.seed);
        const T* input_data = get_data_pointer<T>(input);
        T* output_data = get_data_pointer<T>(output);
#pragma omp simd
        for (int64_t i = begin; i < end; ++i) output_data[i] = from_float<T>(to_float(input_data[i]) * mask(i));
      });
    });
    return output;
  };
  return apply_custom_vjp(x, apply_mask, apply_mask);
}

}  // namespace xmutest
