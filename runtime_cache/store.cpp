#include "runtime_cache/store.h"

#include <chrono>
#include <cstring>

#include "support/os.h"

namespace ingot::runtime_cache {
namespace {

using Row = Database::Row;

constexpr int kApplicationId = 0x494E4743;
constexpr std::string_view kApplicationTag = "INGC";
constexpr int kApplicationTagOffset = 68;

/// The data of a module's kernel is this, the module's subject, and the kernel's symbol.
constexpr std::string_view kLink = "@";

constexpr std::string_view kSchema = R"(
  PRAGMA application_id = {};
  PRAGMA user_version = {};
  CREATE TABLE entries (
    subject BLOB NOT NULL, settings BLOB NOT NULL, last_used INTEGER NOT NULL,
    checksum BLOB NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, target TEXT NOT NULL,
    maker TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (subject, settings));
  CREATE INDEX by_use ON entries (last_used);)";

Bytes blob(const Digest& digest) { return std::as_bytes(std::span(&digest, 1)); }

Digest digest_in(const std::string& column) {
  Digest digest;
  if (column.size() == sizeof digest) std::memcpy(&digest, column.data(), sizeof digest);
  return digest;
}

/// It covers the key, so that a damaged index cannot pass off one kernel as another.
Digest checksum(const Key& key, const Entry& entry) {
  Hasher hasher;
  hasher.add(key.subject).add(key.settings);
  return hasher.add(entry.kind)
      .add(entry.name)
      .add(entry.target)
      .add(entry.maker)
      .add(entry.data)
      .digest();
}

Store::Listed listed(Row& row) {
  const Key key{digest_in(row.at(0)), digest_in(row.at(1))};
  Entry entry{row.at(4), row.at(5), row.at(6), row.at(7), std::move(row.at(8))};
  const bool is_sound = checksum(key, entry) == digest_in(row[3]);
  return {key, std::move(entry), number_in(row[2]), is_sound};
}

/// SQLite takes some names for something other than a file's.
std::string as_file(const std::string& path) {
  return os::system_path(path.starts_with("file:") || path.starts_with(':') ? "./" + path : path);
}

std::string with_its_folder(const std::string& path, Database::Access access) {
  if (access == Database::Access::Write) os::make_folders(os::parent_folder(path));
  return path;
}

/// A power cut can leave a file with its length, and none of its bytes.
bool is_all_zeros(Database& database) {
  std::string chunk(1 << 16, '\0');
  for (int64_t offset = 0;; offset += std::ssize(chunk)) {
    const bool goes_on = database.read_file(offset, chunk);
    if (chunk.find_first_not_of('\0') != std::string::npos) return false;
    if (!goes_on) return true;
  }
}

/// Whether emptying it loses nothing but what a cache held.
bool is_expendable(Database& database) {
  std::string tag(kApplicationTag.size(), '\0');
  database.read_file(kApplicationTagOffset, tag);
  return tag == kApplicationTag || is_all_zeros(database);
}

}  // namespace

Store::Store(const std::string& path, Database::Access access, int patience_ms)
    : database_(as_file(with_its_folder(path, access)), access) {
  database_.set_patience(patience_ms);
  if (!has_schema()) {
    if (access == Database::Access::Read) database_ = Database(Bytes());
    make_schema();
  }
  // The tag is on the disk by now, and checksums catch what else a power cut tears.
  database_.execute("PRAGMA synchronous = OFF");
}

Store::Store(Bytes image) : database_(image) {
  if (!has_schema()) make_schema();
}

bool Store::has_schema() {
  Row header;
  try {
    header = database_.query(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
        "FROM pragma_application_id, pragma_user_version");
  } catch (const DatabaseError& error) {
    if (error.cause() != DatabaseError::Cause::Damaged || is_expendable(database_)) throw;
    fail(Fault::File, "it is not a cache");
  }
  const bool is_ours = number_in(header.at(0)) == kApplicationId;
  // SQLite takes a file of one byte for an empty one.
  char first = 0;
  database_.read_file(0, {&first, 1});
  if (header == Row{"0", "0", "0"} && (first == 'S' || first == '\0')) return false;
  if (!is_ours) fail(Fault::File, "it is not a cache");
  if (number_in(header[1]) > kCacheFormatVersion)
    fail(Fault::Unsupported, "it has format version {}, from a newer Ingot", header[1]);
  return header[2] != "0";
}

void Store::make_schema() {
  database_.execute(
      "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = FULL; PRAGMA synchronous = NORMAL");
  database_.transaction([&] {
    if (!has_schema()) database_.execute(fmt::format(kSchema, kApplicationId, kCacheFormatVersion));
  });
}

void Store::start_over(const std::string& path) {
  Database database(as_file(path));
  if (!is_expendable(database)) fail(Fault::File, "it is not a cache");
  database.set_patience(kPatienceMs);
  database.reset();
}

Store::Lookup Store::find(const Key& key) {
  Lookup found = find_row(key);
  if (!found.entry || found.entry->kind != "kernel" || !found.entry->data.starts_with(kLink))
    return found;
  const std::string link = found.entry->data.substr(kLink.size());
  const Key module{digest_in(link.substr(0, sizeof(Digest))), key.settings};
  std::optional<Entry> whole = find_row(module).entry;
  if (!whole) return {{}, "its module is damaged, or was evicted"};
  found.entry->maker = std::move(whole->maker);
  found.entry->data = std::move(whole->data);
  found.entry->symbol = link.substr(sizeof(Digest));
  found.module = module;
  return found;
}

Store::Lookup Store::find_row(const Key& key) {
  Row row = database_.query("SELECT * FROM entries WHERE subject = ? AND settings = ?",
                            {blob(key.subject), blob(key.settings)});
  if (!row.empty()) {
    Listed found = listed(row);
    if (found.is_sound && found.key == key) return {std::move(found.entry), {}};
    return {{}, "its entry is damaged"};
  }
  row = database_.query("SELECT target, maker FROM entries WHERE subject = ?", {blob(key.subject)});
  if (row.empty()) return {{}, "it has never been kept, or was evicted"};
  return {{},
          fmt::format("its entry is for another target or another version of Ingot ({}, by {})",
                      row[0], row[1])};
}

void Store::insert(const Key& key, const Entry& entry, int64_t last_used) {
  database_.query("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                  {blob(key.subject), blob(key.settings), last_used, blob(checksum(key, entry)),
                   entry.kind, entry.name, entry.target, entry.maker, bytes_of(entry.data)});
}

void Store::put(const Key& key, const Entry& entry, int64_t limit, const Members& members) {
  const std::string link = fmt::format("{}{}", kLink, text_of(blob(key.subject)));
  database_.transaction([&] {
    for (const Member& member : members) {
      insert({member.subject, key.settings},
             {"kernel", member.name, entry.target, entry.maker, link + member.symbol}, now());
    }
    insert(key, entry, now());
    evict(limit);
  });
}

void Store::mark_used(const std::vector<Key>& keys) {
  database_.transaction([&] {
    for (const Key& key : keys) {
      database_.query("UPDATE entries SET last_used = ? WHERE subject = ? AND settings = ?",
                      {now(), blob(key.subject), blob(key.settings)});
    }
  });
}

void Store::evict(int64_t limit) {
  while (bytes() > limit) {
    const Row evicted = database_.query(
        "DELETE FROM entries WHERE rowid = (SELECT rowid FROM entries ORDER BY last_used LIMIT 1) "
        "RETURNING 1");
    if (evicted.empty()) return;
  }
}

void Store::for_each(const std::function<void(const Listed&)>& visit) {
  database_.for_each("SELECT * FROM entries ORDER BY last_used DESC", {},
                     [&](Row& row) { visit(listed(row)); });
}

std::vector<Entry> Store::samples(const std::string& target) {
  std::vector<Entry> found;
  database_.for_each(
      "SELECT * FROM entries WHERE rowid IN "
      "(SELECT max(rowid) FROM entries WHERE kind IN ('kernel', 'module') AND target = ? "
      "AND substr(data, 1, 1) != ? GROUP BY maker)",
      {target, bytes_of(kLink)}, [&](Row& row) { found.push_back(listed(row).entry); });
  return found;
}

int64_t Store::count(std::string_view kind) {
  return number_in(database_.query("SELECT count(*) FROM entries WHERE kind = ?", {kind}).at(0));
}

int64_t Store::bytes() {
  return database_.number(
      "SELECT (page_count - freelist_count) * page_size "
      "FROM pragma_page_count, pragma_freelist_count, pragma_page_size");
}

void Store::prune(int64_t limit, int64_t oldest) {
  database_.transaction([&] {
    Ints doomed;
    database_.for_each("SELECT *, rowid FROM entries", {}, [&](Row& row) {
      const Listed entry = listed(row);
      if (!entry.is_sound || entry.last_used < oldest) doomed.push_back(number_in(row.back()));
    });
    for (const int64_t row : doomed) database_.query("DELETE FROM entries WHERE rowid = ?", {row});
    evict(limit);
  });
}

void Store::merge(Store& other, int64_t limit) {
  database_.transaction([&] {
    other.for_each([&](const Listed& theirs) {
      if (theirs.is_sound && !find(theirs.key).entry)
        insert(theirs.key, theirs.entry, theirs.last_used);
    });
    evict(limit);
  });
}

int64_t Store::now() {
  const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(since_1970).count();
}

}  // namespace ingot::runtime_cache
