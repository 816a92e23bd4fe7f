#include "capture_replay/blob_store.h"

#include "capture_replay/format.h"
#include "support/text.h"

namespace ingot::capture {

BlobStore::BlobStore(const std::string& trace) : folder_(fmt::format("{}/{}", trace, kBlobFolder)) {
  os::make_folders(trace, os::Access::OwnerOnly);
  os::make_folders(folder_, os::Access::OwnerOnly);
}

os::FileLock BlobStore::lock(os::FileLock::Kind kind) const { return {path_of("lock"), kind}; }

void BlobStore::store(const Blobs& blobs) const {
  for (const auto& [name, blob] : blobs) {
    if (os::exists(path_of(name))) continue;
    os::AtomicFile file(path_of(name), os::Access::OwnerOnly);
    file.write(blob.bytes);
    file.commit();
  }
}

void BlobStore::remove(const std::string& name) const { os::remove(path_of(name)); }

std::string BlobStore::path_of(std::string_view name) const {
  return fmt::format("{}/{}", folder_, name);
}

}  // namespace ingot::capture
