#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace xmutest {

class Sha256 {
 public:
  Sha256();
  void update(std::string_view bytes);
  /// Returns the digest as 64 hexadecimal digits. `update` must not be called afterwards.
  std::string finalize_hex();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string compute_sha256(std::string_view bytes);
/// Returns the object id that `git hash-object` computes for a file containing `bytes`.
std::string compute_git_blob_hash(std::string_view bytes);

/// XXH3 in 64 and 128 bits. Not cryptographic: use it only to detect accidental changes.
uint64_t compute_hash64(std::string_view bytes);
using Hash128 = std::array<uint64_t, 2>;
Hash128 compute_hash128(std::string_view bytes);

}  // namespace xmutest
