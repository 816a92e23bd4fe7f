#include "codegen/cuda/common/tma.h"

#include <utility>

#include "codegen/cuda/common/functors.h"

namespace ingot::codegen::cuda {
namespace {

constexpr int64_t kPiece = 8;  ///< Elements.
constexpr int64_t kMostPieces = (int64_t{1} << 31) / kPiece;

/// The first loop must run along memory. The map's offset keeps whatever else the address uses.
std::optional<TensorMap> map_over(const Address& address, const Loops& loops) {
  Variables origin;
  for (const Loop& loop : loops) origin[loop.name] = 0;
  TensorMap map{address.buffer, substitute(address.offset, origin), {}, {}, {}};
  Sym rebuilt = map.offset;
  for (const Loop& loop : loops) {
    Variables next = origin;
    next[loop.name] = 1;
    const Sym stride = loop.extent == 1 ? kPiece : substitute(address.offset, next) - map.offset;
    const bool is_legal = map.strides.empty()
                              ? stride == 1
                              : stride != 0 && stride.divisor() % kPiece == 0 &&
                                    is_non_negative(stride) && depends_on_sizes_alone(stride);
    if (!is_legal) return std::nullopt;
    rebuilt = rebuilt + stride * loop.index();
    map.extents.push_back(loop.extent);
    map.strides.push_back(stride);
  }
  if (rebuilt != address.offset || address.guard != 1 || map.offset.divisor() % kPiece != 0) {
    return std::nullopt;
  }
  return map;
}

std::optional<TensorMap::Sweep> sweep_of(const WindowAxis& axis) {
  constexpr int64_t kFarthest = 127;
  constexpr int64_t kLongestStep = 8;
  const int64_t reach = (axis.taps - 1) * axis.dilation;
  if (!axis.before.is_constant() || !axis.after.is_constant() || axis.stride > kLongestStep ||
      std::max({axis.before.constant(), axis.after.constant(), reach}) > kFarthest) {
    return std::nullopt;
  }
  return {{-axis.before.constant(), axis.after.constant() - reach, axis.stride}};
}

}  // namespace

bool can_use_tma(DType type, const Kernel& kernel, const Target& target) {
  return target.has(Feature::Tma) && size_of(type) <= 2 && !kernel.wide_indices &&
         kernel.counts.empty();
}

void take_in_pairs(Loop& bytes, std::initializer_list<Address*> addresses) {
  bytes.extent = bytes.extent / 2;
  const Variables doubled{{bytes.name, bytes.index() * 2}};
  for (Address* address : addresses) {
    address->offset = substitute(address->offset, doubled) / 2;
    address->guard = substitute(address->guard, doubled);
  }
}

// The last axis steps by pieces, and overlaps the others: so a matrix may start anywhere.
std::optional<Matrices> as_matrices(const Address& address, Loops which, const Loop& rows,
                                    const Loop& columns) {
  std::optional<TensorMap> map = map_over(address, {columns, rows});
  if (!map || !columns.extent.is_constant()) return std::nullopt;
  const int64_t shared =
      is_non_negative(map->offset - map->offset.constant()) ? map->offset.constant() : 0;
  const Sym start = (std::exchange(map->offset, shared) - shared) / kPiece;
  map->extents.emplace_back(kMostPieces);
  map->strides.emplace_back(kPiece);
  return {{*map, std::move(which), start}};
}

std::optional<Matrices> as_groups(const Address& address, Loops which, const Loop& rows,
                                  const Loop& columns) {
  if (rows.extent.divisor() % kRunGroup != 0) return std::nullopt;
  const Loop row{"#row", kRunGroup};
  which.push_back({"#group", rows.extent / kRunGroup});
  Address grouped = address;
  grouped.offset =
      substitute(address.offset, {{rows.name, which.back().index() * kRunGroup + row.index()}});
  std::optional<Matrices> groups = as_matrices(grouped, std::move(which), row, columns);
  if (!groups) return std::nullopt;
  // The digits of a slot, as column_in_slot of fragments.cuh has them.
  const Sym pitch = groups->map.strides[1];
  groups->map.extents = {columns.extent, 2, 4, 4, kMostPieces};
  groups->map.strides = {1, pitch, 8 * pitch, 2 * pitch, kPiece};
  groups->map.box = {kBoxWidth, 2, 4, 4, 1};
  return groups;
}

std::optional<TensorMap> as_windows(const MatrixProduct& product) {
  if (!product.window || product.window->channel.extent.divisor() % kBoxWidth != 0)
    return std::nullopt;
  const auto& [image, deep, down, across, channel, input] = *product.window;
  if (product.batch.extent != 1 || deep.pixel.extent != 1 || deep.places * deep.taps != 1)
    return std::nullopt;
  std::optional<TensorMap> map = map_over(input, {channel, across.pixel, down.pixel, image});
  if (!map || !sweep_of(across) || !sweep_of(down)) return std::nullopt;
  map->sweeps = {*sweep_of(across), *sweep_of(down)};
  return map;
}

void print_matrices(Source& source, std::string_view name, Matrices matrices, int64_t rows) {
  if (matrices.map.box.empty()) matrices.map.box = {kBoxWidth, rows, 1};
  Variables variables;
  std::vector<std::string> parameters;
  for (const Loop& loop : matrices.which) {
    const std::string parameter = fmt::format("which{}", parameters.size());
    variables[loop.name] = Sym::index(parameter, loop.extent);
    parameters.push_back("Index " + parameter);
  }
  source.open("const Matrices {}({}, [=]({}) -> Index", name, source.map(std::move(matrices.map)),
              join(parameters));
  Body body(source, {std::move(variables), 1});
  const std::string start = body.value(make_expr(Index{matrices.start}, DType::Int32));
  body.print();
  source.line("return {};", start);
  source.close(");");
}

void print_windows(Source& source, std::string_view name, const MatrixProduct& product,
                   int64_t rows) {
  TensorMap map = *as_windows(product);
  map.box = {kBoxWidth, rows};
  const auto print = [&](const WindowAxis& axis) {
    return fmt::format("{{{}, {}, {}, {}, {}}}", source.size(axis.places), axis.taps, axis.stride,
                       axis.dilation, axis.before);
  };
  const std::string down = print(product.window->down);
  source.line("const Windows {}{{{}, {}, {}, {}}};", name, source.map(std::move(map)),
              source.size(product.window->channel.extent / kBoxWidth), down,
              print(product.window->across));
}

}  // namespace ingot::codegen::cuda
