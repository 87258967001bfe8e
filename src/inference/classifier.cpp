#include "xmutest/inference/classifier.h"

#include "xmutest/util/error.h"

namespace xmutest {

std::vector<WordScores> Classifier::compute_attributions(const AttributionRequest& /*request*/,
                                                         std::span<const WordSequence> /*posts*/) {
  throw UserError(
      "this --method requires an encoder's attention, gradients or token classification head, which this model type "
      "does not allow. Use a model-agnostic method, such as occlusion.");
}

}  // namespace xmutest
