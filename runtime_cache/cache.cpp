#include "runtime_cache/cache.h"

#include <chrono>

#include "runtime_cache/database.h"
#include "support/error.h"
#include "support/log.h"
#include "support/os.h"

namespace ingot::runtime_cache {
namespace {

constexpr int kApplicationId = 0x494E4743;  // "INGC"

constexpr std::string_view kSchema = R"(
  BEGIN IMMEDIATE;
  PRAGMA application_id = {};
  PRAGMA user_version = {};
  CREATE TABLE IF NOT EXISTS kernels (
    key BLOB PRIMARY KEY, target TEXT NOT NULL, compiler TEXT NOT NULL, last_used INTEGER NOT NULL,
    checksum BLOB NOT NULL, binary BLOB NOT NULL);
  CREATE TABLE IF NOT EXISTS tactics (key BLOB PRIMARY KEY, tactic TEXT NOT NULL);
  COMMIT;)";

Bytes blob(const Digest& digest) { return std::as_bytes(std::span(&digest, 1)); }

/// It covers the key, so that a damaged index cannot pass off one kernel as another.
Digest checksum(const Digest& key, const std::string& binary) {
  return Hasher().add(key).add(binary).digest();
}

int64_t now() {
  const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::seconds>(since_1970).count();
}

std::unique_ptr<Database> open(const std::string& path) {
  os::make_folders(os::parent_folder(path));
  auto database = std::make_unique<Database>(path);
  // Checksums catch what a power cut tears, so nothing need wait for the disk.
  database->execute("PRAGMA synchronous = OFF");
  const Database::Row header = database->query(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
      "FROM pragma_application_id, pragma_user_version");
  if (header == Database::Row{"0", "0", "0"}) {
    database->execute(text(kSchema, kApplicationId, kCacheFormatVersion));
  } else if (header.at(0) != std::to_string(kApplicationId)) {
    fail(Fault::File, "it is another program's database");
  } else if (header.at(1) != std::to_string(kCacheFormatVersion)) {
    fail(Fault::Unsupported, "it has format version {}, from a newer Ingot", header.at(1));
  }
  return database;
}

}  // namespace

template <class Action>
void Cache::attempt(const Action& action) {
  const std::scoped_lock lock(mutex_);
  try {
    action();
  } catch (const Error& error) {
    if (problem_.empty()) {
      log(LogLevel::Warning,
          "cannot use the cache '{}': {}. Starts will be slower until it is mended or another is "
          "named",
          path_, error.what());
    }
    problem_ = error.what();
  }
}

Cache::Cache(std::string path) : path_(std::move(path)) {
  if (!path_.empty()) attempt([&] { database_ = open(path_); });
}

Cache::~Cache() = default;

std::string Cache::default_path() {
  return os::environment("INGOT_CACHE").value_or(os::user_cache_folder() + "/ingot/kernels.sqlite");
}

std::optional<Entry> Cache::find_kernel(const Digest& key) {
  std::optional<Entry> entry;
  if (!database_) return entry;
  attempt([&] {
    Database::Row row = database_->query(
        "SELECT target, compiler, binary, checksum FROM kernels WHERE key = ?", {blob(key)});
    if (row.empty()) return;
    if (text_of(blob(checksum(key, row[2]))) == row[3]) {
      entry = {std::move(row[0]), std::move(row[1]), std::move(row[2])};
    } else {
      log(LogLevel::Warning, "a kernel in the cache '{}' is damaged, and will be compiled again",
          path_);
    }
  });
  return entry;
}

void Cache::put_kernel(const Digest& key, const Entry& entry) {
  if (!database_) return;
  attempt([&] {
    database_->query("INSERT OR REPLACE INTO kernels VALUES (?, ?, ?, ?, ?, ?)",
                     {blob(key), entry.target, entry.compiler, now(),
                      blob(checksum(key, entry.binary)), bytes_of(entry.binary)});
  });
}

std::optional<std::string> Cache::find_tactic(const Digest& key) {
  Database::Row row;
  if (database_)
    attempt(
        [&] { row = database_->query("SELECT tactic FROM tactics WHERE key = ?", {blob(key)}); });
  return row.empty() ? std::nullopt : std::optional(row[0]);
}

void Cache::put_tactic(const Digest& key, const std::string& tactic) {
  if (!database_) return;
  attempt([&] {
    database_->query("INSERT OR REPLACE INTO tactics VALUES (?, ?)", {blob(key), tactic});
  });
}

Totals Cache::totals() {
  Totals totals;
  if (!database_) return totals;
  attempt([&] {
    const Database::Row row =
        database_->query("SELECT count(*), coalesce(sum(length(binary)), 0) FROM kernels");
    totals = {std::stoll(row.at(0)), std::stoll(row.at(1))};
  });
  return totals;
}

std::string Cache::problem() {
  const std::scoped_lock lock(mutex_);
  return problem_;
}

}  // namespace ingot::runtime_cache
