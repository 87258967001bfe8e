#include "xmutest/util/interrupt.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace xmutest {
namespace {

std::atomic<int> received_signal = 0;

/// A signal that the parent process set to be ignored stays ignored.
void set_signal_handler(void (*handler)(int)) {
  for (const int signal : {SIGINT, SIGTERM}) {
    if (std::signal(signal, handler) == SIG_IGN) static_cast<void>(std::signal(signal, SIG_IGN));
  }
}

}  // namespace

DeferredInterrupt::DeferredInterrupt() {
  set_signal_handler([](int signal) {
    received_signal = signal;
    static_cast<void>(std::signal(signal, SIG_DFL));
  });
}

DeferredInterrupt::~DeferredInterrupt() {
  set_signal_handler(SIG_DFL);
  if (is_pending()) static_cast<void>(std::raise(received_signal));
}

bool DeferredInterrupt::is_pending() {
  return received_signal != 0;
}

}  // namespace xmutest
