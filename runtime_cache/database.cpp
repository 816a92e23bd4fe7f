#include "runtime_cache/database.h"

#include <sqlite3.h>

#include "support/error.h"

namespace ingot::runtime_cache {

Database::Database(const std::string& path) : connection_(nullptr, sqlite3_close) {
  constexpr int kPatienceMs = 2000;
  sqlite3* opened = nullptr;
  const int result =
      sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  connection_.reset(opened);
  verify(result);
  sqlite3_busy_timeout(opened, kPatienceMs);
}

void Database::verify(int result) const {
  if (result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE) {
    fail(Fault::System, "{}", sqlite3_errmsg(connection_.get()));
  }
}

void Database::execute(const std::string& statements) {
  verify(sqlite3_exec(connection_.get(), statements.c_str(), nullptr, nullptr, nullptr));
}

Database::Row Database::query(std::string_view statement,
                              std::initializer_list<Argument> arguments) {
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
  verify(sqlite3_step(prepared));
  Row row;
  for (int column = 0; column < sqlite3_data_count(prepared); ++column) {
    const auto* data = static_cast<const char*>(sqlite3_column_blob(prepared, column));
    row.emplace_back(data, data + sqlite3_column_bytes(prepared, column));
  }
  return row;
}

}  // namespace ingot::runtime_cache
