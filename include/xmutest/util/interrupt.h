#pragma once

namespace xmutest {

/// Defers the first SIGINT or SIGTERM until the destructor runs, so that state can be saved. A second signal takes
/// effect immediately.
class DeferredInterrupt {
 public:
  DeferredInterrupt();
  DeferredInterrupt(const DeferredInterrupt&) = delete;
  DeferredInterrupt& operator=(const DeferredInterrupt&) = delete;
  ~DeferredInterrupt();

  [[nodiscard]] static bool is_pending();
};

}  // namespace xmutest
