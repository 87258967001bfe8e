#include "xmutest/models/encoder_masked_lm.h"

#include <future>
#include <map>

#include "encoder_weights.h"
#include "inference/backend_setup.h"
#include "masked_lm_head.h"

namespace xmutest {
namespace {

/// The vocabulary tokens that can be whole words, indexed by script.
class WordVocabulary {
 public:
  WordVocabulary(const Tokenizer& tokenizer, at::Device device) : words_(tokenizer.get_word_start_tokens()) {
    std::map<std::optional<Script>, std::vector<int64_t>> ids{{std::nullopt, {}}};
    for (int64_t id = 0; const std::string& word : words_) {
      if (const auto script = detect_single_script(word)) {
        ids[script].push_back(id);
        ids[std::nullopt].push_back(id);
      }
      ++id;
    }
    for (const auto& [script, script_ids] : ids) ids_by_script_[script] = make_index_tensor(script_ids, device);
  }

  [[nodiscard]] std::vector<MaskedLanguageModel::TokenCandidate> select_top_k(const Tensor& log_probabilities,
                                                                              std::optional<Script> script,
                                                                              size_t top_k) const {
    std::vector<MaskedLanguageModel::TokenCandidate> candidates;
    const auto it = ids_by_script_.find(script);
    if (it == ids_by_script_.end()) return candidates;
    const Tensor& ids = it->second;
    const auto [top_values, top_indices] =
        log_probabilities.index_select(0, ids).topk(std::min(static_cast<int64_t>(top_k), ids.size(0)));
    const Tensor top_ids = ids.index_select(0, top_indices).cpu();
    const Tensor top_log_probabilities = top_values.cpu();
    for (int64_t i = 0; i < top_ids.size(0); ++i) {
      candidates.push_back({.word = words_[static_cast<size_t>(top_ids.const_data_ptr<int64_t>()[i])],
                            .log_probability = top_log_probabilities.const_data_ptr<float>()[i]});
    }
    return candidates;
  }

 private:
  std::vector<std::string> words_;
  std::map<std::optional<Script>, Tensor> ids_by_script_;
};

class EncoderMaskedLm final : public MaskedLanguageModel {
 public:
  EncoderMaskedLm(const EncoderConfig& config, const std::shared_ptr<const WeightSource>& weights,
                  const Backend& backend, std::future<Tokenizer> tokenizer_future)
      : head_(config.get_hparams(0), *weights, backend),
        encoder_(config.architecture().make_model(config.get_hparams(0), weights, backend, std::nullopt)),
        tokenizer_(tokenizer_future.get()),
        word_vocabulary_(tokenizer_, backend.device) {}

  std::vector<std::vector<TokenCandidate>> fill_mask(std::span<const MaskedInput> inputs, size_t top_k) override {
    // One row of logits takes 1 MB in XLM-R.
    constexpr size_t kMaxBatchSize = 128;
    std::vector<std::vector<TokenCandidate>> candidates;
    while (candidates.size() < inputs.size()) {
      const auto batch = inputs.subspan(candidates.size(), std::min(kMaxBatchSize, inputs.size() - candidates.size()));
      const Tensor logits = head_.compute_logits(compute_masked_states(batch));
      for (int64_t row = 0; const MaskedInput& input : batch)
        candidates.push_back(word_vocabulary_.select_top_k(logits[row++].log_softmax(0), input.script, top_k));
    }
    return candidates;
  }

  std::vector<std::vector<double>> compute_bert_score(std::span<const BertScoreInput> inputs) override {
    constexpr size_t kMaxBatchTokens = 16'384;
    std::vector<std::vector<double>> scores;
    while (scores.size() < inputs.size()) {
      std::vector<TokenIds> windows;
      std::vector<size_t> window_offsets{0};  // Each text's offset in `windows`.
      size_t token_count = 0;
      const auto add_text = [&](const WordSequence& words) {
        for (Window& window : tokenizer_.encode(words, get_max_sequence_length()))
          token_count += windows.emplace_back(std::move(window.ids)).size();
        window_offsets.push_back(windows.size());
      };
      size_t batch_end = scores.size();
      for (; batch_end < inputs.size() && token_count < kMaxBatchTokens; ++batch_end) {
        add_text(inputs[batch_end].original);
        std::ranges::for_each(inputs[batch_end].candidates, add_text);
      }
      // `bert-score` uses layer 9 of 12.
      const auto hidden_states =
          compute_token_states(*encoder_, make_sequences(windows), (3 * encoder_->hparams().num_layers + 3) / 4);
      auto get_next_states = [&, text_index = size_t{0}]() mutable {
        ++text_index;
        return std::span(hidden_states)
            .subspan(window_offsets[text_index - 1], window_offsets[text_index] - window_offsets[text_index - 1]);
      };
      while (scores.size() < batch_end) {
        const auto original_states = get_next_states();
        for (double& score : scores.emplace_back(inputs[scores.size()].candidates.size()))
          score = compute_bert_score_f1(get_next_states(), original_states);
      }
    }
    return scores;
  }

 private:
  [[nodiscard]] size_t get_max_sequence_length() const {
    return static_cast<size_t>(encoder_->hparams().get_max_sequence_length());
  }

  /// Returns the hidden state of each masked word: [inputs, hidden_size]. Identical windows share one forward pass. For
  /// a long post, it uses the window in which the masked word is closest to the center.
  Tensor compute_masked_states(std::span<const MaskedInput> inputs) {
    std::map<TokenIds, size_t> index_by_window;
    std::vector<TokenIds> windows;
    std::vector<std::pair<size_t, int64_t>> mask_positions;
    for (const MaskedInput& input : inputs) {
      const auto find_mask_position = [&](const Window& window) {
        return std::ranges::find(window.word_ids, static_cast<int32_t>(input.word_index)) - window.word_ids.begin();
      };
      const Window window =
          std::ranges::min(tokenizer_.encode(input.words, get_max_sequence_length()), {}, [&](const Window& candidate) {
            return std::abs(2 * find_mask_position(candidate) - std::ssize(candidate.word_ids));
          });
      const auto [entry, is_new] = index_by_window.try_emplace(window.ids, windows.size());
      if (is_new) windows.push_back(window.ids);
      mask_positions.emplace_back(entry->second, find_mask_position(window));
    }
    const auto hidden_states = compute_token_states(*encoder_, make_sequences(windows), encoder_->hparams().num_layers);
    std::vector<Tensor> masked_states;
    masked_states.reserve(mask_positions.size());
    for (const auto& [window, token_index] : mask_positions)
      masked_states.push_back(hidden_states[window][token_index]);
    return at::stack(masked_states);
  }

  MaskedLmHead head_;
  std::unique_ptr<EncoderModel> encoder_;
  Tokenizer tokenizer_;
  WordVocabulary word_vocabulary_;
};

}  // namespace

std::unique_ptr<MaskedLanguageModel> load_encoder_masked_lm(const fs::path& directory,
                                                            const DeviceOptions& device_options) {
  const EncoderConfig config = EncoderConfig::load(directory);
  config.require_tied_embeddings();
  return std::make_unique<EncoderMaskedLm>(
      config, open_encoder_weights(directory, config), create_backend(disable_int8(device_options)),
      std::async(std::launch::async, Tokenizer::load_for_embeddings, directory, config.get_embedding_table()));
}

}  // namespace xmutest
