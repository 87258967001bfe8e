#include "xmutest/util/hash.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace xmutest {

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr);
}

void Sha256::update(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

std::string Sha256::finalize_hex() {
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string compute_sha256(std::string_view bytes) {
  Sha256 hash;
  hash.update(bytes);
  return hash.finalize_hex();
}

std::string compute_git_blob_hash(std::string_view bytes) {
  const std::string git_object = fmt::format("blob {}{}{}", bytes.size(), '\0', bytes);
  std::array<unsigned char, 20> digest{};
  EVP_Digest(git_object.data(), git_object.size(), digest.data(), nullptr, EVP_sha1(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

uint64_t compute_hash64(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

Hash128 compute_hash128(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

}  // namespace xmutest
