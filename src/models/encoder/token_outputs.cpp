#include "token_outputs.h"

#include "runtime/padded_tokens.h"

namespace xmutest {
namespace {

using OutputExtractor = std::function<Tensor(const PackedBatch&, const EncoderModel::Output&)>;

/// Returns each sequence's values from `extract_values`, followed by the class probabilities of the same forward pass.
std::vector<TokenValues> extract_with_probabilities(const EncoderModel& encoder, std::span<const Sequence> sequences,
                                                    const OutputExtractor& extract_values) {
  std::vector<std::vector<double>> output_rows(sequences.size());
  const auto token_values =
      compute_token_values(encoder, sequences, [&](const PackedBatch& batch, std::span<const size_t> sequence_indices) {
        const EncoderModel::Output output = encoder.forward_tokens(batch);
        // Computed first, so that a retry after running out of memory does not append twice.
        Tensor extracted_values = extract_values(batch, output).cpu();
        append_probabilities(output.logits, sequence_indices, output_rows);
        return extracted_values;
      });
  for (size_t i = 0; i < output_rows.size(); ++i)
    output_rows[i].insert(output_rows[i].begin(), token_values[i].begin(), token_values[i].end());
  return output_rows;
}

}  // namespace

std::vector<TokenValues> compute_token_values(const EncoderModel& encoder, std::span<const Sequence> sequences,
                                              const TokenValueFunction& compute_values) {
  std::vector<TokenValues> token_values(sequences.size());
  for_each_micro_batch(
      encoder, sequences, [&](std::span<const Sequence> micro_batch, std::span<const size_t> sequence_indices) {
        const Tensor packed_values =
            compute_values(encoder.pack_batch(micro_batch), sequence_indices).to(at::kCPU, at::kDouble).contiguous();
        const auto* value_data = packed_values.const_data_ptr<double>();
        for (const size_t input_index : sequence_indices) {
          token_values[input_index].assign(value_data, value_data + sequences[input_index].ids.size());
          value_data += sequences[input_index].ids.size();
        }
      });
  return token_values;
}

std::vector<TokenValues> compute_attention_scores(const EncoderModel& encoder, std::span<const Sequence> sequences) {
  return extract_with_probabilities(
      encoder, sequences, [&](const PackedBatch& batch, const EncoderModel::Output& output) {
        std::vector<int64_t> lengths;
        lengths.reserve(batch.last_layer_layout.sequence_count());
        for (size_t sequence_index = 0; sequence_index < batch.last_layer_layout.sequence_count(); ++sequence_index)
          lengths.push_back(batch.last_layer_layout.get_key_count(sequence_index));
        const PaddedTokens tokens(lengths, batch.last_layer_layout.cu_seqlens_k, encoder.backend().device);
        return tokens.compute_first_token_attention(output.qkv, encoder.hparams().num_heads)
            .mean(2)
            .masked_select(tokens.attention_mask);
      });
}

std::vector<TokenValues> compute_token_head_scores(const EncoderModel& encoder, std::vector<Sequence> sequences) {
  for (Sequence& sequence : sequences) sequence.output_hidden_states = true;
  return extract_with_probabilities(
      encoder, sequences, [&](const PackedBatch& batch, const EncoderModel::Output& output) {
        return encoder.token_head()(output.hidden_states, batch.last_layer_layout.cu_seqlens_q).sigmoid();
      });
}

std::vector<Tensor> compute_token_states(const EncoderModel& encoder, std::vector<Sequence> sequences,
                                         int64_t layer_count) {
  for (Sequence& sequence : sequences) sequence.output_hidden_states = true;
  std::vector<Tensor> hidden_states(sequences.size());
  for_each_micro_batch(
      encoder, sequences, [&](std::span<const Sequence> micro_batch, std::span<const size_t> sequence_indices) {
        const PackedBatch batch = encoder.pack_batch(micro_batch);
        const Tensor packed_states =
            encoder.encode(batch, encoder.word_embeddings().forward(batch.ids), nullptr, layer_count).hidden_states;
        const std::vector<int64_t>& cu_seqlens = batch.last_layer_layout.cu_seqlens_q;
        for (size_t sequence_index = 0; sequence_index < sequence_indices.size(); ++sequence_index)
          hidden_states[sequence_indices[sequence_index]] =
              packed_states.slice(0, cu_seqlens[sequence_index], cu_seqlens[sequence_index + 1]);
      });
  return hidden_states;
}

}  // namespace xmutest
