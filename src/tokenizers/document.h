#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "xmutest/tokenizers/tokenizer.h"
#include "xmutest/util/error.h"

// Parsing of `tokenizer.json`.
namespace xmutest {

/// JSON with unordered objects: key lookup in `Json` is linear, which is too slow for a vocabulary.
using UnorderedJson = nlohmann::json;

[[noreturn]] inline void throw_unsupported_component(const std::string& source_name, const std::string& component) {
  throw UserError("{}: {} is not implemented. Supported tokenizers: BERT, XLM-R, ALBERT, RoBERTa, Llama and Mistral.",
                  source_name, component);
}

/// Returns the steps of the normalizer, pre-tokenizer or post-processor at `component_key`, which may be absent, a
/// single step, or a Sequence whose steps are at `sequence_key`.
inline std::vector<UnorderedJson> get_component_steps(const UnorderedJson& document, const char* component_key,
                                                      const char* sequence_key) {
  const UnorderedJson component = document.value(component_key, UnorderedJson());
  if (component.is_null()) return {};
  if (component.at("type") == "Sequence") return component.at(sequence_key).get<std::vector<UnorderedJson>>();
  return {component};
}

/// The result's `prefix_ids` and `suffix_ids` are empty.
SubwordModel read_unigram_model(const UnorderedJson& document, const std::string& source_name);
/// `add_prefix_space` is the value in `tokenizer_config.json`, if present.
SubwordModel read_bpe_model(const UnorderedJson& document, std::optional<bool> add_prefix_space,
                            const std::string& source_name);

}  // namespace xmutest
