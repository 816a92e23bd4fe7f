#include "capture_replay/journal.h"

#include <bit>
#include <cmath>
#include <utility>

#include "capture_replay/format.h"
#include "support/text.h"

namespace ingot::capture {
namespace {

os::InputFile open_log(const std::string& path) {
  return os::InputFile(path, os::InputFile::Kind::Growing);
}

void spare_named(std::string_view log, std::map<std::string, int64_t>& doomed) {
  constexpr std::string_view kKey = R"("blob":")";
  constexpr size_t kDigits = 32;
  for (size_t at = log.find(kKey); at != std::string_view::npos; at = log.find(kKey, at + 1))
    doomed.erase(std::string(log.substr(at + kKey.size(), kDigits)));
}

bool is_utf8(const Json& string) {
  const auto is_ascii = [](char c) { return (c & 0x80) == 0; };
  return std::ranges::all_of(string.get_ref<const std::string&>(), is_ascii) ||
         Json::parse(dump(string)) == string;
}

/// Spells what JSON has no form for as docs/formats.md says.
void escape(Json& value) {
  if (value.is_structured()) {
    for (Json& item : value) escape(item);
  } else if (value.is_string() && !is_utf8(value)) {
    std::string digits;
    for (const unsigned char c : value.get<std::string>()) digits += fmt::format("{:02x}", c);
    value = {{"hex", digits}};
  } else if (value.is_number_float()) {
    const double real = value;
    if (std::isnan(real)) value = {{"bits", std::bit_cast<uint64_t>(real)}};
    if (std::isinf(real)) value = real > 0 ? "inf" : "-inf";
  }
}

std::string text_for(Json fields) {
  escape(fields);
  return dump(fields) + "\n";
}

}  // namespace

Json Line::add_blob(SharedBytes bytes, const Digest& digest) {
  blobs[to_string(digest)] = std::move(bytes);
  return {{"blob", to_string(digest)}};
}

Passage& Passage::operator+=(const Passage& more) {
  text += more.text;
  blobs.insert(more.blobs.begin(), more.blobs.end());
  calls += more.calls;
  return *this;
}

int64_t Passage::bytes() const {
  int64_t total = std::ssize(text);
  for (const auto& [name, size] : blobs) total += size;
  return total;
}

Journal::Journal(std::string folder, int64_t limit, const Json& header)
    : folder_(std::move(folder)),
      store_(folder_),
      header_(text_for(header)),
      limit_(limit),
      room_(limit / 2) {
  for (int number = 1; !file_; ++number) {
    path_ = fmt::format("{}/{}{}", folder_, number, kLogSuffix);
    file_ = os::GrowingFile::open(path_, true);
  }
  file_->write(bytes_of(header_));
}

Passage Journal::append(const Line& line, bool is_call, const SetUp& set_up) {
  Passage passage{text_for(line.fields), {}, is_call ? 1 : 0};
  for (const auto& [name, blob] : line.blobs) passage.blobs[name] = std::ssize(blob.bytes);
  if (cost_of(passage) > room_) set_mark(set_up());
  room_ -= cost_of(passage);

  if (line.blobs.empty()) {
    file_->write(bytes_of(passage.text));
  } else {
    const os::FileLock lock = store_.lock(os::FileLock::Kind::Shared);
    store_.store(line.blobs);
    file_->write(bytes_of(passage.text));
  }
  calls_ += passage.calls;
  blobs_.insert(passage.blobs.begin(), passage.blobs.end());
  blobs_since_mark_.insert(passage.blobs.begin(), passage.blobs.end());
  return passage;
}

int64_t Journal::cost_of(const Passage& line) const {
  int64_t cost = std::ssize(line.text);
  for (const auto& [name, size] : line.blobs) cost += blobs_since_mark_.contains(name) ? 0 : size;
  return cost;
}

void Journal::set_mark(Passage kept) {
  if (mark_ && mark_->kept.calls < mark_->calls) drop_before(*mark_);
  // A set-up that is larger than the limit must not crowd out the newest calls.
  room_ = std::max((limit_ - std::ssize(header_) - kept.bytes()) / 2, limit_ / 8);
  mark_ = {file_->size(), calls_, std::move(kept)};
  blobs_since_mark_.clear();
}

void Journal::drop_before(const Mark& mark) {
  const os::FileLock lock = store_.lock(os::FileLock::Kind::Exclusive);
  os::AtomicFile shorter(path_, os::Access::OwnerOnly);
  shorter.write(bytes_of(header_));
  shorter.write(bytes_of(mark.kept.text));
  shorter.write(bytes_of(text_for({{"dropped", mark.calls - mark.kept.calls}})));
  shorter.write(open_log(path_).read(mark.offset, file_->size() - mark.offset).bytes);
  file_.reset();
  shorter.commit();
  file_ = os::GrowingFile::open(path_, false);

  std::map<std::string, int64_t> needed = mark.kept.blobs;
  needed.insert(blobs_since_mark_.begin(), blobs_since_mark_.end());
  remove_blobs_but(needed);
}

void Journal::remove_blobs_but(const std::map<std::string, int64_t>& needed) {
  std::map<std::string, int64_t> doomed = std::exchange(blobs_, needed);
  for (const auto& [name, size] : needed) doomed.erase(name);
  for (const std::string& name : os::names_in(folder_)) {
    const std::string path = fmt::format("{}/{}", folder_, name);
    if (name.ends_with(kLogSuffix) && path != path_ && !doomed.empty())
      spare_named(text_of(open_log(path).read_all().bytes), doomed);
  }
  for (const auto& [name, size] : doomed) store_.remove(name);
}

}  // namespace ingot::capture
