#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "linear_fit.h"
#include "methods.h"

// LIME and kernel SHAP. Both regress the predicted class's probability on the mask of kept words, and differ in how
// they draw and weight the samples.
namespace xmutest {
namespace {

using SampleCallback = std::function<void(const Mask& keep_mask, double weight)>;
using Sampler = void (*)(size_t word_count, size_t max_sample_count, Random rng, const SampleCallback& on_sample);

Mask make_prefix_mask(size_t word_count, size_t kept_count) {
  Mask mask(word_count);
  std::fill_n(mask.begin(), kept_count, 1);
  return mask;
}

Mask make_random_mask(size_t word_count, size_t kept_count, Random& rng) {
  Mask mask = make_prefix_mask(word_count, kept_count);
  rng.shuffle(mask);
  return mask;
}

/// Generates the full post, then samples stratified over the number of kept words. This has the uniform distribution of
/// the `lime` package, with lower variance.
void generate_lime_samples(size_t word_count, size_t max_sample_count, Random rng, const SampleCallback& on_sample) {
  const double offset = rng.uniform();
  on_sample(Mask(word_count, 1), 1);
  for (size_t i = 0; i + 1 < max_sample_count; ++i) {
    const double fraction = (static_cast<double>(i) + offset) / static_cast<double>(max_sample_count - 1);
    const double kept_count = std::floor(fraction * static_cast<double>(word_count));
    const double distance = 100 * (1 - std::sqrt(kept_count / static_cast<double>(word_count)));
    on_sample(make_random_mask(word_count, static_cast<size_t>(kept_count), rng),
              std::exp(-distance * distance / 1250));
  }
}

/// Generates pairs of a subset and its complement. The smallest and largest sizes have the most kernel weight, and are
/// enumerated while `max_sample_count` allows. The other sizes are sampled without replacement, in proportion to their
/// weight.
void generate_shap_samples(size_t word_count, size_t max_sample_count, Random rng, const SampleCallback& on_sample) {
  constexpr double kMaxDeduplicatedPairCount = 100'000;
  const auto add_pair = [&](const Mask& mask, double weight) {
    on_sample(mask, weight / 2);
    on_sample(invert_mask(mask), weight / 2);
  };
  // The total Shapley kernel weight of the subsets of `subset_size` words and of their complements.
  const auto get_kernel_mass = [&](size_t subset_size) {
    return (2 * subset_size == word_count ? 1 : 2) / static_cast<double>(subset_size * (word_count - subset_size));
  };
  double remaining_mass = 0;
  for (size_t subset_size = 1; subset_size <= word_count / 2; ++subset_size)
    remaining_mass += get_kernel_mass(subset_size);
  double remaining_pair_count = std::floor(static_cast<double>(max_sample_count) / 2);
  double subset_count = 1;
  double pending_pair_count = rng.uniform();
  for (size_t subset_size = 1; subset_size <= word_count / 2; ++subset_size) {
    subset_count *= static_cast<double>(word_count - subset_size + 1) / static_cast<double>(subset_size);
    const bool is_half_size = 2 * subset_size == word_count;
    const double pair_count = is_half_size ? subset_count / 2 : subset_count;
    const double allocated_pair_count = remaining_pair_count * get_kernel_mass(subset_size) / remaining_mass;
    if (allocated_pair_count + 1e-8 >= pair_count) {
      Mask mask = make_prefix_mask(word_count, subset_size);
      do {
        if (!is_half_size || mask[0] != 0) add_pair(mask, get_kernel_mass(subset_size) / pair_count);
      } while (std::ranges::prev_permutation(mask).found);
      remaining_pair_count -= pair_count;
      remaining_mass -= get_kernel_mass(subset_size);
      continue;
    }
    std::set<Mask> sampled_masks;
    for (pending_pair_count += allocated_pair_count; pending_pair_count >= 1;) {
      Mask mask = make_random_mask(word_count, subset_size, rng);
      if (is_half_size && mask[0] == 0) mask = invert_mask(mask);
      if (pair_count < kMaxDeduplicatedPairCount && !sampled_masks.insert(mask).second) continue;
      add_pair(mask, remaining_mass / remaining_pair_count);
      pending_pair_count -= 1;
    }
  }
}

std::vector<LinearFit> fit_samples(Perturber perturber, std::span<const WordSequence> posts,
                                   std::span<const Attribution> full_input_attributions, const Explainer& explainer,
                                   Sampler sampler) {
  std::vector<LinearFit> fits;
  fits.reserve(posts.size());
  for (const WordSequence& post : posts) {
    const size_t predicted_label = argmax(full_input_attributions[fits.size()].probabilities);
    LinearFit& fit = fits.emplace_back(post.size());
    sampler(post.size(), static_cast<size_t>(explainer.sample_count), explainer.make_post_rng(post),
            [&](const Mask& keep_mask, double weight) {
              perturber.enqueue(post, keep_mask,
                                [&fit, keep_mask, weight, predicted_label](const Probabilities& probabilities) {
                                  fit.add(keep_mask, probabilities[predicted_label], weight);
                                });
            });
  }
  perturber.flush();
  return fits;
}

}  // namespace

std::vector<Attribution> compute_lime_attributions(Classifier& classifier, std::span<const WordSequence> posts,
                                                   const Explainer& explainer) {
  std::vector<Attribution> results = compute_predictions(classifier, posts, explainer);
  const Perturber perturber(classifier, explainer.perturbation_mode.value_or(PerturbationMode::erase));
  for (size_t i = 0; const LinearFit& fit : fit_samples(perturber, posts, results, explainer, generate_lime_samples)) {
    results[i++].scores = fit.solve_ridge();
  }
  return results;
}

std::vector<Attribution> compute_shap_attributions(Classifier& classifier, std::span<const WordSequence> posts,
                                                   const Explainer& explainer) {
  std::vector<Attribution> results = compute_predictions(classifier, posts, explainer);
  Perturber perturber(classifier, explainer.perturbation_mode.value_or(PerturbationMode::mask));
  const std::vector<LinearFit> fits = fit_samples(perturber, posts, results, explainer, generate_shap_samples);
  for (size_t i = 0; i < posts.size(); ++i) {
    perturber.enqueue(
        posts[i], Mask(posts[i].size()), [&result = results[i], &fit = fits[i]](const Probabilities& empty_output) {
          const size_t predicted_label = argmax(result.probabilities);
          result.scores = fit.solve_constrained(empty_output[predicted_label], result.probabilities[predicted_label]);
        });
  }
  perturber.flush();
  return results;
}

}  // namespace xmutest
