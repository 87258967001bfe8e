#include "xmutest/data/read_options.h"

namespace xmutest {

void register_encoding_option(Options& options, std::string& encoding) {
  options.add("encoding", encoding, "NAME", "Encoding of a file that is not UTF-8 and has no byte order mark");
}

void ReadOptions::register_options(Options& options) {
  options.add("text-column", text_column, "NAME",
              "Text column, by name or number; by default detected from the header");
  options.add("id-column", id_column, "NAME", "Id column, by name or number; by default detected from the header");
  options.add("no-header", no_header, "The file has no header row; select columns by number");
  options.add_choice("input-format", input_format, {"auto", "lines", "csv", "tsv", "jsonl"},
                     "Format of a text file; auto detects it from the content");
  options.add("sheet", sheet, "NAME", "Workbook sheet, by name or number; by default the first");
  register_encoding_option(options, encoding);
}

void ReadOptions::register_annotation_options(Options& options) {
  options.add("label-column", label_column, "NAME", "Label column; by default detected from the header");
  options.add("binary", is_binary, "Merge all labels except the benign one into one class");
  options.add("ignore-label", label_options.ignored_labels, "LABEL",
              "Skip the posts that have this label; can be repeated");
  options.add("label-threshold", label_options.threshold, "For numeric scores as labels: the minimum harmful score");
  options.add("label-separator", label_options.separator, "TEXT", "Separator between several labels in one cell");
  options.add("dominant", label_options.label_priority, "A,B",
              "Label priority: for a cell with several labels, use the first of these that it has");
  options.add("detect", label_options.positive_label, "LABEL", "One-vs-rest: classify whether a cell lists this label");
  options.add("rationale-column", rationale_columns, "NAME", "Rationale column, repeated for each annotator; or none");
  options.add_choice("rationale-format", rationale_format, {"auto", "mask", "offsets", "spans", "phrases"},
                     "Format of the rationale cells");
  options.add_choice("combine", combine_mode, {"union", "majority", "mean"},
                     "How to combine several annotators' rationales");
  options.add_choice("bad-rationales", bad_rationale_policy, {"error", "ignore"},
                     "Whether a rationale that does not match its post is an error or is ignored");
}

}  // namespace xmutest
