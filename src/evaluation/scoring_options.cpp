#include "xmutest/evaluation/scoring_options.h"

namespace xmutest {

void ScoringOptions::register_options(Options& options) {
  model.register_options(options, "The classifier, for faithfulness and the check for leakage");
  options.add_choice("protocol", protocol, kProtocolNames, "The scoring protocol; by default eraser");
  options.add_choice("removal", perturbation_mode, kPerturbationModeNames,
                     "How faithfulness hides words; by default as the protocol does");
  options.add("by", slice_column, "COLUMN", "Also score the posts of each value in this column");
  options.add("targets-column", targets_column, "COLUMN", "The target groups of each post, for the bias metrics");
  options.add("resamples", resample_count, "Bootstrap samples for intervals and paired tests; 0 for none")
      .set_range(0, 100000);
  explainer.register_options(options);
  read_options.register_options(options);
  read_options.register_annotation_options(options);
  device_options.register_options(options);
}

}  // namespace xmutest
