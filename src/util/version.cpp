#include "xmutest/util/version.h"

namespace xmutest {

std::string get_version() {
  return VERSION;
}

}  // namespace xmutest
