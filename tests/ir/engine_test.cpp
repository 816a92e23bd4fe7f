#include <gtest/gtest.h>

#include "support/error.h"
#include "tests/support/cases.h"

namespace ingot::tests {
namespace {

std::string written(const Engine& engine) {
  std::string file;
  write_engine(engine, [&](Bytes bytes) { file += text_of(bytes); });
  return file;
}

Engine opened(const std::string& file) {
  const Bytes bytes = bytes_of(file);
  return read_engine(SharedBytes::holding({bytes.begin(), bytes.end()}), "test");
}

TEST(EngineFile, KeepsEveryKindOfGraph) {
  for (const Case& example : all_cases()) {
    Network net(example.types.front());
    example.build(net);
    const Engine engine = opened(written(*net.engine()));
    ASSERT_EQ(engine.graph.outputs().size(), net.graph().outputs().size());
    for (size_t i = 0; i < engine.graph.outputs().size(); ++i) {
      EXPECT_EQ(engine.graph.outputs()[i].value->digest, net.graph().outputs()[i].value->digest)
          << example.name;
    }
    EXPECT_EQ(written(engine), written(*net.engine())) << example.name;
  }
}

TEST(EngineFile, IsRefusedWithAnyByteChangedOrCutOff) {
  Network net;
  net.output(linear(net, net.input({net.size("n", {}), 3}), 2));
  const std::string file = written(*net.engine());
  for (size_t i = 0; i < file.size(); ++i) {
    std::string changed = file;
    changed[i] ^= 0x10;
    EXPECT_THROW(opened(changed), Error) << i;
    EXPECT_THROW(opened(file.substr(0, i)), Error) << i;
    EXPECT_THROW(opened(file.substr(0, i) + file.substr(i + 1)), Error) << i;
  }
}

}  // namespace
}  // namespace ingot::tests
