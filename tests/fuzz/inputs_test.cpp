// Replays the files that once broke a reader. Each is named for its fault, and ends in its reader.
#include <gtest/gtest.h>

#include <filesystem>

#include "tests/fuzz/readers.h"
#include "tests/support/files.h"

namespace ingot::tests {
namespace {

TEST(Readers, RefuseWhatOnceBrokeThem) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator("tests/fuzz/inputs")) {
    const std::string reader = file.path().extension().string().substr(1);
    EXPECT_FALSE(feed(reader, read_file(file.path()))) << file;
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(Readers, TakeAGoodEngine) {
  EXPECT_TRUE(feed("engine", read_file("tests/formats/engine_v1.ingot")));
}

}  // namespace
}  // namespace ingot::tests
