#include "xmutest/util/plugin.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <stdexcept>

#include "xmutest/util/files.h"
#include "xmutest/util/hash.h"

namespace xmutest {

void* load_plugin_symbol(const std::string& plugin_name, const char* symbol_name) {
  void* library_handle = dlopen(fmt::format("libxmutest_{}.so", plugin_name).c_str(), RTLD_LAZY);
  if (void* address = library_handle == nullptr ? nullptr : dlsym(library_handle, symbol_name)) return address;
  throw std::runtime_error(
      fmt::format("cannot load the {} plugin: {}. Rebuild or reinstall xmutest.", plugin_name, dlerror()));
}

std::string compute_build_fingerprint(const void* address) {
  Dl_info plugin_info{};
  if (dladdr(address, &plugin_info) == 0)
    throw std::logic_error("dladdr found no shared object that contains the address");
  return compute_sha256(read_file("/proc/self/exe") + read_file(plugin_info.dli_fname)).substr(0, 16);
}

}  // namespace xmutest
