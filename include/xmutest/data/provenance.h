#pragma once

#include <array>
#include <string>
#include <vector>

#include "xmutest/data/label_schema.h"

namespace xmutest {

inline constexpr const char* kHarmfulColumn = "harmful";
inline constexpr const char* kFingerprintColumn = "model_fingerprint";
inline constexpr const char* kSettingsColumn = "settings";
/// The fields that end every record, in order.
inline constexpr std::array kProvenanceColumns{kHarmfulColumn, kBenignLabelsColumn, kFingerprintColumn,
                                               kSettingsColumn};

/// What produced a result record.
struct Provenance {
  /// Empty if the benign class was not known.
  std::vector<std::string> benign_labels;
  /// Empty if no classifier took part.
  std::string model_fingerprint;
  /// The options that affect the result and differ from their defaults, as a JSON object.
  std::string settings = "{}";

  bool operator==(const Provenance&) const = default;
};

}  // namespace xmutest
