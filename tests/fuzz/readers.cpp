#include "tests/fuzz/readers.h"

#include <cstring>

#include "capture_replay/replay/player.h"
#include "capture_replay/replay/writers.h"
#include "cli/tensor_files.h"
#include "ingot/builder.hpp"
#include "ingot/chat.hpp"
#include "ir/engine/header.h"
#include "support/error.h"
#include "support/os.h"
#include "tests/support/files.h"

namespace ingot::tests {
namespace {

std::string file_with(const std::string& name, const std::string& bytes) {
  static const TemporaryFolder kFolder;
  return kFolder.write(name, bytes);
}

/// Mends the checksums, which would otherwise keep every change from the code behind them.
void seal(std::string& engine) {
  ir::EngineHeader header;
  if (engine.size() < sizeof header) return;
  std::memcpy(&header, engine.data(), sizeof header);
  const Bytes rest = std::as_bytes(std::span(engine)).subspan(sizeof header);
  header.file_size = engine.size();
  header.graph_checksum = digest_of(rest.first(std::min(header.graph_size, rest.size()))).low;
  header.header_checksum = header.own_checksum();
  std::memcpy(engine.data(), &header, sizeof header);
}

void read_model(const std::string& bytes) {
  const Options options{{"precision", bytes.size() % 2 == 0 ? "model" : "fp16"}};
  std::ignore = Builder::from_onnx(file_with("model.onnx", bytes)).build(options).describe();
}

void read_engine(std::string bytes) {
  seal(bytes);
  std::ignore = Engine::open(file_with("engine", bytes)).describe();
}

void read_tensor(const std::string& bytes) {
  constexpr std::array kNames{"x.npy", "x.pb", "x.png", "x.npz"};
  if (bytes.empty()) return;
  const char* name = kNames.at(static_cast<unsigned char>(bytes[0]) % kNames.size());
  try {
    cli::read_tensor(file_with(name, bytes.substr(1)),
                     {"x", INGOT_UINT8, {3, INGOT_DYNAMIC, INGOT_DYNAMIC}});
  } catch (const Exception& error) {
    if (error.status() != INGOT_ERROR_ARGUMENT) throw;  // Else a value does not fit.
  }
}

void read_weights(const std::string& bytes) {
  Builder builder;
  builder.output("y", builder.placeholder("w", INGOT_FLOAT16, {2, 2}));
  try {
    std::ignore = builder.build().refit_from_memory(std::as_bytes(std::span(bytes)));
  } catch (const Exception& error) {
    if (error.status() != INGOT_ERROR_ARGUMENT) throw;  // Else they are another engine's.
  }
}

/// One log, without blobs. Its checksums would keep every change from the code behind them.
void read_trace(const std::string& bytes) {
  constexpr int64_t kMostBytes = 1 << 16;
  const std::string log = file_with("1.jsonl", bytes);
  try {
    const replay::Trace trace(os::parent_folder(log), {}, kMostBytes);
    play(trace, {"cpu"});
    const replay::Recipe recipe = last_recipe(trace);
    write_program(recipe, log + ".cpp");
    write_onnx(recipe, log + ".onnx");
  } catch (const Error& error) {
    throw Exception(INGOT_ERROR_FILE, error.what());
  }
}

void use_tokenizer(const std::string& path) {
  const Tokenizer tokenizer(path);
  std::ignore =
      tokenizer.decode(tokenizer.encode("Grüß  dich, <s>12\n日本 😀", {{"special", "true"}}));
}

void read_gguf(const std::string& bytes) {
  const std::string path = file_with("model.gguf", bytes);
  std::ignore = build_from_checkpoint(path).describe();
  use_tokenizer(path);
}

void read_template(const std::string& bytes) {
  static const Tokenizer kTokenizer(file_with(
      "plain.json", R"({"model": {"type": "WordPiece", "unk_token": "?", "vocab": {"?": 0}}})"));
  try {
    std::ignore = kTokenizer.render(
        R"([{"role": "user", "content": " é\n"}, {"role": "tool", "content": [1, 2.5, null]}])",
        {{"template", bytes}, {"tools", R"([{"function": {"name": "f"}}])"}});
  } catch (const Exception& error) {
    if (error.status() != INGOT_ERROR_ARGUMENT) throw;  // Else it refuses these messages.
  }
}

}  // namespace

bool feed(const std::string& reader, std::string bytes) {
  try {
    if (reader == "model") {
      read_model(bytes);
    } else if (reader == "engine") {
      read_engine(std::move(bytes));
    } else if (reader == "tensor") {
      read_tensor(bytes);
    } else if (reader == "weights") {
      read_weights(bytes);
    } else if (reader == "trace") {
      read_trace(bytes);
    } else if (reader == "gguf") {
      read_gguf(bytes);
    } else if (reader == "tokenizer") {
      use_tokenizer(file_with("tokenizer.json", bytes));
    } else if (reader == "template") {
      read_template(bytes);
    } else {
      throw std::invalid_argument("there is no reader '" + reader + "': scripts/fuzz lists them");
    }
    return true;
  } catch (const Exception& error) {
    if (error.status() != INGOT_ERROR_FILE && error.status() != INGOT_ERROR_UNSUPPORTED) throw;
    return false;
  }
}

}  // namespace ingot::tests

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const std::string kReader = ingot::os::environment("INGOT_FUZZ").value_or("");
  ingot::tests::feed(kReader, {data, size});
  return 0;
}
