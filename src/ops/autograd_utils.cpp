#include "autograd_utils.h"

#include <torch/csrc/autograd/autograd.h>

namespace xmutest {
namespace {

/// Maps the gradient of the output to the gradients of the inputs.
using BackwardFunction = std::function<variable_list(const Tensor&)>;

struct CustomVjpFunction : torch::autograd::Function<CustomVjpFunction> {
  struct BackwardHolder : torch::CustomClassHolder {
    explicit BackwardHolder(BackwardFunction function) : backward(std::move(function)) {}
    BackwardFunction backward;
  };

  static Tensor forward(AutogradContext* context, at::TensorList inputs, const TensorFunction* forward_function,
                        BackwardFunction* backward_function) {
    context->saved_data["backward"] =
        c10::IValue::make_capsule(c10::make_intrusive<BackwardHolder>(std::move(*backward_function)));
    return (*forward_function)(inputs[0]);
  }

  static variable_list backward(AutogradContext* context, const variable_list& grad_outputs) {
    const auto backward_holder = std::exchange(context->saved_data["backward"], {}).toCapsule();
    variable_list grad_inputs = static_cast<BackwardHolder&>(*backward_holder).backward(grad_outputs[0]);
    grad_inputs.resize(grad_inputs.size() + 2);
    return grad_inputs;
  }
};

}  // namespace

Tensor apply_custom_vjp(const Tensor& x, const TensorFunction& forward, TensorFunction backward) {
  BackwardFunction backward_function = [vjp = std::move(backward)](const Tensor& grad_output) {
    return variable_list{vjp(grad_output)};
  };
  return CustomVjpFunction::apply(at::TensorList(x), &forward, &backward_function);
}

Tensor run_with_checkpointing(const Tensor& x, variable_list parameters, TensorFunction block) {
  parameters.insert(parameters.begin(), x);
  BackwardFunction backward_function = [inputs = parameters, block](const Tensor& grad_output) mutable {
    const at::AutoGradMode enable_grad(true);
    inputs[0] = inputs[0].detach().requires_grad_();
    return torch::autograd::grad({block(inputs[0])}, inputs, {grad_output});
  };
  return CustomVjpFunction::apply(at::TensorList(parameters), &block, &backward_function);
}

}  // namespace xmutest
