#pragma once

#include <string>

namespace xmutest {

/// Returns the address of `symbol_name` in libxmutest_NAME.so, which is found on the run-time search path and never
/// unloaded. Plugins defer slow library loading to the commands that need the library.
void* load_plugin_symbol(const std::string& plugin_name, const char* symbol_name);

/// Returns 16 hexadecimal digits of the SHA-256 of the executable and of the plugin that contains `address`.
std::string compute_build_fingerprint(const void* address);

}  // namespace xmutest
