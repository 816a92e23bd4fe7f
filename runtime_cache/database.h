// A thin C++ face on SQLite.
#pragma once

#include <functional>
#include <string>
#include <variant>

#include "support/error.h"
#include "support/hash.h"

struct sqlite3;

namespace ingot::runtime_cache {

class DatabaseError : public Error {
 public:
  enum class Cause : uint8_t { Damaged, Locked, Other };

  DatabaseError(Cause cause, const std::string& message)
      : Error(cause == Cause::Damaged ? Fault::File : Fault::System, message), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

/// For one thread at a time.
class Database {
 public:
  enum class Access : uint8_t { Read, Write };
  using Argument = std::variant<int64_t, std::string_view, Bytes>;
  using Arguments = std::initializer_list<Argument>;
  /// Columns come as their text, or as their bytes.
  using Row = std::vector<std::string>;

  explicit Database(const std::string& path, Access access = Access::Write);
  /// In memory, from what `image` gave.
  explicit Database(Bytes image);

  /// Runs statements that take and give nothing.
  void execute(const std::string& statements);
  void for_each(std::string_view statement, Arguments arguments,
                const std::function<void(Row&)>& visit);
  /// Gives the last row, which is empty if there is none.
  Row query(std::string_view statement, Arguments arguments = {});
  int64_t number(std::string_view statement);
  /// All of it happens, or none.
  void transaction(const std::function<void()>& change);

  /// How long to wait for another connection's lock.
  void set_patience(int milliseconds);

  std::string image();
  /// A part of the file as it is, even if that is no database. If the file ends first, the rest is
  /// zeros, and it gives false.
  bool read_file(int64_t offset, std::span<char> bytes);
  /// Empties it, even if it is damaged, in a way that other connections notice.
  void reset();

 private:
  void verify(int result) const;

  std::shared_ptr<sqlite3> connection_;
};

/// Zero if it is not one.
int64_t number_in(const std::string& column);

}  // namespace ingot::runtime_cache
