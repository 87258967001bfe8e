"""The word models and the attention head in PyTorch, as a peer and as a reference for xmutest's."""

from typing import Any

import torch
from torch import nn

# Per classifier type: LSTMs (hidden size, bidirectional, input dropout), pooling, output dropout and dense layer size.
ARCHITECTURES: dict[str, tuple[list[tuple[int, bool, float]], str, float, int]] = {
    "cnn": ([], "convolution", 0.5, 0),
    "bilstm": ([(64, True, 0), (32, True, 0.5)], "ends", 0, 32),
    "bilstm-attention": ([(64, True, 0)], "attention", 0.5, 0),
    "lstm-stack": ([(128, True, 0), (64, True, 0), (32, False, 0)], "ends", 0.5, 64),
    "attention-head": ([], "attention", 0, 0),
    "attention-forest": ([], "attention", 0, 0),
}


class RnnClassifier(nn.Module):  # type: ignore[misc]
    """Takes token ids, or encoder hidden states if `vocab_size` is 0. For speed, LSTMs also process the padding."""

    def __init__(self, kind: str, vocab_size: int, feature_size: int, num_labels: int) -> None:
        super().__init__()
        self.layers, self.pooling, self.dropout, dense_size = ARCHITECTURES[kind]
        self.embeddings = nn.Embedding(vocab_size, feature_size) if vocab_size else nn.Identity()
        if vocab_size:
            nn.init.uniform_(self.embeddings.weight, -0.05, 0.05)
        self.lstm = nn.ModuleList()
        for hidden_size, bidirectional, _ in self.layers:
            self.lstm.append(nn.LSTM(feature_size, hidden_size, batch_first=True, bidirectional=bidirectional))
            feature_size = hidden_size * (1 + bidirectional)
        if self.pooling == "convolution":
            self.filters = nn.ModuleDict(
                {str(kernel_size): nn.Conv1d(feature_size, 128, kernel_size) for kernel_size in (3, 4, 5)}
            )
            feature_size = 3 * 128
        if self.pooling == "attention":
            self.attention = nn.Linear(feature_size, 1, bias=False)
        self.dense = nn.Linear(feature_size, dense_size) if dense_size else None
        self.output = nn.Linear(dense_size or feature_size, num_labels)

    def pool(self, tokens: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        x = self.embeddings(tokens)
        padding_mask = (torch.arange(x.shape[1]) >= lengths[:, None])[..., None]
        for lstm, (_, _, dropout) in zip(self.lstm, self.layers, strict=True):
            x = lstm(nn.functional.dropout(x, dropout, self.training))[0]
        if self.pooling == "attention":
            return (self.attention(x).masked_fill(padding_mask, -1e30).softmax(1).transpose(1, 2) @ x)[:, 0]
        if self.pooling == "convolution":
            padded = nn.functional.pad(x.transpose(1, 2), (0, 4))
            return torch.cat([layer(padded)[..., : x.shape[1]].amax(2) for layer in self.filters.values()], 1).relu()
        hidden_size, bidirectional, _ = self.layers[-1]
        last = x[torch.arange(len(x)), lengths - 1, :hidden_size]
        return torch.cat([last, x[:, 0, hidden_size:]], 1) if bidirectional else last

    def forward(self, tokens: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        x = nn.functional.dropout(self.pool(tokens, lengths), self.dropout, self.training)
        return self.output(self.dense(x).relu() if self.dense else x)

    def load_xmutest_weights(self, xmutest_weights: dict[str, torch.Tensor]) -> Any:
        """Loads the tensors of xmutest's model.safetensors."""
        state = {name: torch.zeros_like(weight) for name, weight in self.state_dict().items() if "bias_hh" in name}
        parameter_names = {"input.weight": "weight_ih", "input.bias": "bias_ih", "state.weight": "weight_hh"}
        for stored_name, weight in xmutest_weights.items():
            name = stored_name.removeprefix("reader.")
            if name.startswith("lstm."):
                _, layer, direction, suffix = name.split(".", 3)
                name = f"lstm.{layer}.{parameter_names[suffix]}_l0{'_reverse' if direction == 'backward' else ''}"
            is_filter = name.startswith("filters.") and weight.dim() == 2
            state[name] = weight.view(128, -1, 128).transpose(1, 2) if is_filter else weight
        return self.load_state_dict(state)
