#include "runtime_cache/database.h"

#include <sqlite3.h>

#include <charconv>
#include <cstring>

#include "runtime_cache/location.h"

namespace ingot::runtime_cache {

Database::Database(const std::string& path, Access access) {
  const Location location = locate(path);
  sqlite3* opened = nullptr;
  const int flags =
      access == Access::Read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  const int result = sqlite3_open_v2(location.name.c_str(), &opened, flags, location.vfs);
  connection_.reset(opened, [folder = location.folder](sqlite3* x) { sqlite3_close(x); });
  verify(result);
  execute("PRAGMA temp_store = MEMORY");
}

Database::Database(Bytes image) : Database(":memory:") {
  if (image.empty()) return;
  auto* copy = static_cast<unsigned char*>(sqlite3_malloc64(image.size()));
  if (copy == nullptr) throw std::bad_alloc();
  std::memcpy(copy, image.data(), image.size());
  verify(sqlite3_deserialize(connection_.get(), "main", copy, std::ssize(image), std::ssize(image),
                             SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE));
}

void Database::verify(int result) const {
  using enum DatabaseError::Cause;
  const auto failure = [&](DatabaseError::Cause cause) {
    return DatabaseError(cause, sqlite3_errmsg(connection_.get()));
  };
  switch (result) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE: return;
    // Our statements are right, so one that is refused has met a schema that is not.
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB: throw failure(Damaged);
    case SQLITE_BUSY: throw failure(Locked);
    default: throw failure(Other);
  }
}

void Database::execute(const std::string& statements) {
  verify(sqlite3_exec(connection_.get(), statements.c_str(), nullptr, nullptr, nullptr));
}

void Database::for_each(std::string_view statement, Arguments arguments,
                        const std::function<void(Row&)>& visit) {
  sqlite3_stmt* prepared = nullptr;
  verify(sqlite3_prepare_v2(connection_.get(), statement.data(), static_cast<int>(statement.size()),
                            &prepared, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(prepared, sqlite3_finalize);
  int place = 0;
  for (const Argument& argument : arguments) {
    ++place;
    verify(std::visit(Match{[&](int64_t x) { return sqlite3_bind_int64(prepared, place, x); },
                            [&](std::string_view x) {
                              return sqlite3_bind_text64(prepared, place, x.data(), x.size(),
                                                         SQLITE_STATIC, SQLITE_UTF8);
                            },
                            [&](Bytes x) {
                              return sqlite3_bind_blob64(prepared, place, x.data(), x.size(),
                                                         SQLITE_STATIC);
                            }},
                      argument));
  }
  int result = sqlite3_step(prepared);
  for (; result == SQLITE_ROW; result = sqlite3_step(prepared)) {
    Row row;
    for (int column = 0; column < sqlite3_data_count(prepared); ++column) {
      const auto* data = static_cast<const char*>(sqlite3_column_blob(prepared, column));
      row.emplace_back(data, data + sqlite3_column_bytes(prepared, column));
    }
    visit(row);
  }
  verify(result);
}

Database::Row Database::query(std::string_view statement, Arguments arguments) {
  Row last;
  for_each(statement, arguments, [&](Row& row) { last = std::move(row); });
  return last;
}

int64_t Database::number(std::string_view statement) { return number_in(query(statement).at(0)); }

void Database::transaction(const std::function<void()>& change) {
  execute("BEGIN IMMEDIATE");
  try {
    change();
    execute("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Database::set_patience(int milliseconds) {
  sqlite3_busy_timeout(connection_.get(), milliseconds);
}

std::string Database::image() {
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
      sqlite3_serialize(connection_.get(), "main", &size, 0), sqlite3_free);
  if (!bytes) throw std::bad_alloc();
  return {bytes.get(), bytes.get() + size};
}

/// Through SQLite's own descriptor: closing another would drop this process's locks on the file.
bool Database::read_file(int64_t offset, std::span<char> bytes) {
  std::ranges::fill(bytes, '\0');
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_FILE_POINTER,
                       static_cast<void*>(&file));
  if (file == nullptr || file->pMethods == nullptr) return false;
  const int result =
      file->pMethods->xRead(file, bytes.data(), static_cast<int>(bytes.size()), offset);
  if (result != SQLITE_OK && result != SQLITE_IOERR_SHORT_READ)
    throw DatabaseError(DatabaseError::Cause::Other, sqlite3_errstr(result));
  return result == SQLITE_OK;
}

void Database::reset() {
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_RESET_DATABASE, 1, nullptr);
  const int result = sqlite3_exec(connection_.get(), "VACUUM", nullptr, nullptr, nullptr);
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_RESET_DATABASE, 0, nullptr);
  verify(result);
}

int64_t number_in(const std::string& column) {
  int64_t number = 0;
  std::from_chars(column.data(), column.data() + column.size(), number);
  return number;
}

}  // namespace ingot::runtime_cache
