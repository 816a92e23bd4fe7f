// An engine: the generic graph and its weights, with nothing tuned. docs/formats.md has the file.
#pragma once

#include "ir/graph.h"
#include "ir/tensor.h"
#include "support/error.h"

namespace ingot::ir {

constexpr uint32_t kEngineFormatVersion = 2;

/// For each output that shares an input's memory, the name of that input.
using Aliases = std::map<std::string, std::string>;

/// Fails unless each alias joins an output with an input of its own, of its type and shape.
void verify(const Graph& graph, const Aliases& aliases);

/// An input or an output whose memory may have gaps between its rows, its planes and its pictures.
struct Frame {
  std::string port;
  bool is_output = false;
  bool is_planar = false;  ///< [N, C, H, W], and not [N, H, W, C].

  [[nodiscard]] Value value_in(const Graph& graph) const;
  /// The axes up to and with that of the rows.
  [[nodiscard]] int64_t pitched_axes() const { return is_planar ? 3 : 2; }
  /// The size that counts the unused elements after each step along one of those.
  [[nodiscard]] std::string gap(int64_t axis) const;
  [[nodiscard]] Syms strides(const Shape& shape) const;
};

using Frames = std::vector<Frame>;

/// Null if the port is no frame.
const Frame* find_frame(const Frames& frames, std::string_view port, bool is_output);

/// The shapes that an app expects an input to have.
struct ShapeRange {
  Ints least;
  Ints usual;
  Ints most;

  [[nodiscard]] bool holds(const Ints& shape) const;
};

/// By the input's name. It is a hint: an engine runs any shape.
using Profile = std::map<std::string, ShapeRange>;

/// The least, the usual or the most of each input.
std::map<std::string, Ints> shapes_of(const Profile& profile, Ints ShapeRange::* which);

/// Fails unless it has a sensible range for each input that is dynamic.
void verify(const Graph& graph, const Profile& profile);

/// A constant whose values became part of the graph, so that no refit can change them.
struct Baked {
  DType type = DType::Float32;
  uint64_t checksum = 0;
};

/// A weight that the build rounded to codes. The engine holds only its parts.
struct Quantized {
  int64_t bits = 8;
  DType type = DType::Float32;
  Ints shape;
  /// A product sums over the axes [first_axis, end_axis), which make a row of codes.
  int64_t first_axis = 0;
  int64_t end_axis = 0;
  /// The norm of the change over the norm of the weight, unless its values were never seen.
  std::optional<double> error{};
  bool is_nvfp4 = false;

  /// The weights that stand for the one called `name`: codes, scales, and for 4 bits, zero points
  /// or the scales of rows.
  [[nodiscard]] Names parts(const std::string& name) const;
};

struct Engine {
  Graph graph;
  std::vector<Tensor> weights;  ///< Stripped ones have no data.
  Names weight_names;
  std::map<std::string, std::string> metadata;
  Aliases aliases;
  std::vector<Profile> profiles{};
  std::map<std::string, Baked> baked{};
  Names unused{};  ///< The constants that nothing reads.
  std::map<std::string, Quantized> quantized{};
  Frames frames{};
  /// The layers that the build moved to a 16-bit type. What overflows there is an error.
  Names narrowed{};

  /// For inputs of these shapes, and frames without gaps. One that is fixed may be left out.
  [[nodiscard]] SymValues sizes_for(const std::map<std::string, Ints>& shapes) const;
  /// Fails unless each frame is a port of its own, with four axes and no alias.
  void verify_frames() const;

  /// Whether the weight of this name is a part of a quantized one.
  [[nodiscard]] bool is_part(const std::string& name) const;

  /// Equal for engines that differ only in the values of their weights.
  [[nodiscard]] Digest structure() const;
  /// The names of the plugins whose code it carries.
  [[nodiscard]] Names plugins() const;
  [[nodiscard]] bool is_stripped() const {
    return !std::ranges::all_of(weights, &Tensor::has_data);
  }
};

/// Gives the `digest_of` some bytes, which it may know already.
using Hash = std::function<Digest(const SharedBytes&)>;
inline Digest plain_hash(const SharedBytes& shared) { return digest_of(shared.bytes); }

/// Passes the file's bytes to `write`, piece by piece. Weights are not copied.
void write_engine(const Engine& engine, const std::function<void(Bytes)>& write,
                  const Hash& hash = plain_hash);
SharedBytes engine_file(const Engine& engine, const Hash& hash = plain_hash);

/// Makes the graph of a file with an older version say what one of today's would.
Graph migrate(Graph graph, uint32_t version);

bool looks_like_engine(Bytes file);

/// What the first bytes and the size of a file show to be wrong with it. It reads no more.
std::vector<Error> header_faults(Bytes file, const std::string& name);

/// Checks every byte. The weights stay in `file`. Errors speak of the file as `name`.
/// Given `only`, the weights of other names are stripped, and not read.
Engine read_engine(const SharedBytes& file, const std::string& name, const Names* only = nullptr);

}  // namespace ingot::ir
