#include "cli/npz.h"

#include <fmt/format.h>
#include <minizip/unzip.h>

#include <sstream>

#include "cli/arguments.h"
#include "cli/tensor_files.h"

namespace ingot::cli {
namespace {

std::istream& stream_at(void* address) { return *static_cast<std::istream*>(address); }

/// minizip's own functions cannot open every name on Windows.
zlib_filefunc64_def reading(std::istream& stream) {
  return {.zopen64_file = [](void* opaque, const void*, int) { return opaque; },
          .zread_file = [](void* opaque, void*, void* to, uLong size) -> uLong {
            return stream_at(opaque).read(static_cast<char*>(to), size).gcount();
          },
          .zwrite_file = nullptr,
          .ztell64_file = [](void* opaque, void*) -> ZPOS64_T { return stream_at(opaque).tellg(); },
          .zseek64_file = [](void* opaque, void*, ZPOS64_T offset, int origin) -> long {
            constexpr std::array kOrigins{std::ios::beg, std::ios::cur, std::ios::end};
            return stream_at(opaque).seekg(offset, kOrigins.at(origin)) ? 0 : -1;
          },
          .zclose_file = [](void*, void*) { return 0; },
          .zerror_file = [](void* opaque, void*) { return stream_at(opaque) ? 0 : 1; },
          .opaque = &stream};
}

void verify(bool is_sound, const std::string& path) {
  if (!is_sound) bad_file(path, "it is damaged, or not a .npz file: write it with numpy.savez");
}

}  // namespace

struct Npz::Archive {
  std::istringstream stream;
  std::unique_ptr<void, int (*)(unzFile)> zip{nullptr, unzClose};
  std::map<std::string, unz64_file_pos> members{};
};

Npz::Npz(std::string path)
    : path_(std::move(path)), archive_(new Archive{std::istringstream(read_file(path_))}) {
  constexpr std::string_view kSuffix = ".npy";
  zlib_filefunc64_def functions = reading(archive_->stream);
  archive_->zip.reset(unzOpen2_64(path_.c_str(), &functions));
  unzFile zip = archive_->zip.get();
  verify(zip != nullptr, path_);
  std::string buffer(UINT16_MAX, 0);
  for (int status = unzGoToFirstFile(zip); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(zip)) {
    unz_file_info64 member{};
    verify(status == UNZ_OK && unzGetCurrentFileInfo64(zip, &member, buffer.data(), buffer.size(),
                                                       nullptr, 0, nullptr, 0) == UNZ_OK,
           path_);
    const std::string name = buffer.substr(0, member.size_filename);
    if (name.ends_with(kSuffix))
      unzGetFilePos64(zip, &archive_->members[name.substr(0, name.size() - kSuffix.size())]);
  }
  verify(!archive_->members.empty(), path_);
}

Npz::~Npz() = default;

std::vector<std::string> Npz::names() const {
  std::vector<std::string> names;
  for (const auto& [name, place] : archive_->members) names.push_back(name);
  return names;
}

bool Npz::has(const std::string& name) const { return archive_->members.contains(name); }

Array Npz::read(const std::string& name) const {
  if (!has(name)) {
    bad_file(path_, fmt::format("it has no array '{}', only {}: save one under that name", name,
                                fmt::join(names(), ", ")));
  }
  unzFile zip = archive_->zip.get();
  verify(unzGoToFilePos64(zip, &archive_->members.at(name)) == UNZ_OK &&
             unzOpenCurrentFile(zip) == UNZ_OK,
         path_);
  // It grows as it is read, since the size that the archive claims may be any.
  std::string file;
  std::string piece(1 << 16, 0);
  int count = 0;
  while ((count = unzReadCurrentFile(zip, piece.data(), piece.size())) > 0)
    file.append(piece, 0, count);
  verify(unzCloseCurrentFile(zip) == UNZ_OK && count == 0, path_);
  return parse_npy(path_ + "/" + name, std::move(file));
}

}  // namespace ingot::cli
