// A thin C++ face on SQLite. Every failure is an Error.
#pragma once

#include <string>
#include <variant>

#include "support/basics.h"

struct sqlite3;

namespace ingot::runtime_cache {

class Database {
 public:
  using Argument = std::variant<int64_t, std::string_view, Bytes>;
  /// Columns come as their text, or as their bytes.
  using Row = std::vector<std::string>;

  explicit Database(const std::string& path);

  /// Runs statements that take and give nothing.
  void execute(const std::string& statements);
  /// Runs one statement, and gives its first row, which is empty if there is none.
  Row query(std::string_view statement, std::initializer_list<Argument> arguments = {});

 private:
  void verify(int result) const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace ingot::runtime_cache
