// A Hugging Face folder, which means what it does to `transformers`, or a GGUF file in those terms.
#pragma once

#include <set>

#include "tasks/checkpoints/gguf.h"

namespace ingot::tasks {

/// What makes text of tokens. An engine carries it in its metadata.
struct TextFiles {
  std::string tokenizer;      ///< A tokenizer.json. Each is empty if there is none.
  std::string chat_template;  ///< Jinja.
  std::string tool_template;  ///< For conversations with tools, if it is another.
  std::string variables;      ///< JSON: the special tokens that templates name.

  /// From a tokenizer.json, a folder, a GGUF file or an engine's file.
  static TextFiles open(const std::string& path);
  static TextFiles of(const Gguf& gguf);
  static TextFiles of(const Engine& engine);
  [[nodiscard]] Options metadata() const;
};

struct Checkpoint {
  static Checkpoint open(const std::string& path);
  static Checkpoint from_folder(const std::string& folder);
  static Checkpoint from_gguf(const std::string& path);

  [[nodiscard]] bool has(const std::string& name) const { return tensors.contains(name); }
  /// Fails unless it is there, and of this shape if one is given. It then counts as used.
  StoredTensor take(const std::string& name, const std::optional<Shape>& shape = {});
  /// Fails for a tensor that was never taken.
  void expect_all_taken() const;

  /// One that holds every matrix that is not packed as it is stored. Zero if there is none.
  [[nodiscard]] ingot_type matrix_type() const;
  /// The layers whose weights embed tokens, and give logits. Two that are stored and differ are
  /// not tied, whatever the settings say.
  std::pair<std::string, std::string> table_and_head(const std::string& table,
                                                     const std::string& head, bool are_tied);

  std::string path;
  Settings config;
  Settings generation;
  StoredTensors tensors;
  TextFiles text;
  bool is_gguf = false;
  std::set<std::string> taken{};
};

/// Whether Checkpoint::open is for it. Else it may be an engine.
inline bool is_checkpoint(const std::string& path) {
  return os::is_folder(path) || looks_like_gguf(path);
}

}  // namespace ingot::tasks
