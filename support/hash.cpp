#include "support/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ingot {

Digest digest_of(Bytes bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

}  // namespace ingot
