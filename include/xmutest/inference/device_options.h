#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "xmutest/util/options.h"

namespace xmutest {

enum class Precision : uint8_t { automatic, fp32, bf16, int8 };

/// The device, precision and thread count that a model runs with.
struct DeviceOptions {
  std::string device = "auto";
  Precision precision = Precision::automatic;
  std::optional<int> thread_count;

  void register_options(Options& options) {
    options.add("device", device, "NAME", "Device: auto, cpu, cuda or cuda:N").mark_execution();
    options.add_choice("precision", precision, {"auto", "fp32", "bf16", "int8"},
                       "Numeric precision; auto is bf16 if the hardware supports it, else fp32");
    options.add("threads", thread_count, "Number of CPU threads; by default all that the job may use")
        .set_range(1, 1024)
        .mark_execution();
  }
};

}  // namespace xmutest
