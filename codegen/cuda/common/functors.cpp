#include "codegen/cuda/common/functors.h"

#include "codegen/program.h"

namespace ingot::codegen::cuda {
namespace {

/// Whether a piece lies before the end of K.
constexpr const char* kIsInside = "#inside";
constexpr std::string_view kParametersOfA = "Index batch, Index row, Index step, Index piece";
constexpr std::string_view kParametersOfB =
    "Index batch, Index part, Index column, Index step, Index piece";

/// Defines `b`, a functor that starts its loads, and gives one that makes a `Vector<type>` of them,
/// with `element` in each lane, and gives that after `last_step`.
void print_loader(Source& source, const Walk& walk, const Lanes& lanes, std::string_view type,
                  const std::function<std::string(Body&)>& element, std::string_view last_step) {
  source.open("const auto b = [=]({})", kParametersOfB);
  Body body(source, lanes);
  body.defer_arithmetic();
  if (walk.loads_b) body.stream_constants();
  body.in_each_lane(fmt::format("elements.at[lane] = {};", element(body)));
  body.print_shared();
  source.open("return [=]");
  source.line("Vector<{}, {}> elements;", type, lanes.width());
  if (lanes.width() == 1) source.line("constexpr int lane = 0;");
  body.print_rest();
  source.line("return {}(elements);", last_step);
  source.close(";");
  source.close(";");
}

void print_expansion(Source& source, const Walk& walk, const Expr& element, const Lanes& lanes) {
  const Expr is_inside = make_expr(Index{Sym::index(kIsInside, 2)}, DType::Bool);
  const Expr or_zero = compute(Opcode::Select, {is_inside, element, constant(0.0, element->type)});
  print_loader(
      source, walk, lanes, register_type(element->type),
      [&](Body& body) { return body.value(or_zero); },
      fmt::format("narrow_vector<{}>", memory_type(element->type)));
}

/// A lane is a word. Those past the end of K give finite numbers, which meet zeros.
void print_expansion(Source& source, const Walk& walk, const Nibbles& nibbles, DType type,
                     const Lanes& lanes) {
  const auto expand = [&](Body& body) {
    const auto parts =
        transformed(Exprs{nibbles.word, nibbles.high, nibbles.zero, nibbles.scale, nibbles.offset},
                    [&](const Expr& x) { return body.value(x); });
    const std::string function = type == DType::Int8
                                     ? "expand_nibbles_to_bytes<"
                                     : fmt::format("expand_nibbles<{}, ", memory_type(type));
    return fmt::format("{}{}, {}>({})", function, nibbles.is_signed, nibbles.high_bits,
                       join(parts));
  };
  const int64_t words = 2 * size_of(type);
  print_loader(source, walk, lanes, fmt::format("Words<{}>", words), expand,
               fmt::format("bit_cast<Words<{}>>", words * lanes.width()));
}

void print_load(Source& source, const Address& address, const Lanes& lanes) {
  source.open("const auto b = [=]({})", kParametersOfB);
  Body body(source, lanes);
  const std::string piece = body.piece(address);
  body.print_shared();
  source.line("return [words = load_piece({})] {{ return words; }};", piece);
  source.close(";");
}

void print_scales(Source& source, std::string_view name, std::string_view parameters,
                  const Address& address, const Lanes& lanes) {
  source.open("const auto {} = [=]({})", name, parameters);
  Body body(source, lanes);
  const std::string piece = body.piece(address);
  body.print_shared();
  source.line("return start_load_of_scales<{}>({});", lanes.width(), piece);
  source.close(";");
}

}  // namespace

bool reads_constants_only(const Expr& expr, const Kernel& kernel) {
  return std::ranges::all_of(post_order({expr}), [&](const Expr& x) {
    const auto* load = x->as<Address>();
    return load == nullptr || kernel.buffers[load->buffer].is_constant;
  });
}

void print_operand(Source& source, std::string_view name, std::string_view parameters,
                   const Address& address, Lanes lanes) {
  source.open("const auto {} = [=]({})", name, parameters);
  Body body(source, std::move(lanes));
  const std::string piece = body.piece(address);
  body.print_shared();
  source.line("return {};", piece);
  source.close(";");
}

void print_operands(Source& source, const MatrixProduct& product, const Walk& walk,
                    const Target& target) {
  constexpr int64_t kInWord = 8;
  const int64_t in_piece = 8 * kVectorBytes / product.element_bits();
  const int64_t in_address = product.element_bits() == 4 ? kInWord : 1;
  const bool has_tail =
      walk.steps * (walk.pieces * in_piece) != product.k.extent &&
      (walk.loads_b || product.k.extent.divisor() % (walk.pieces * in_piece) != 0);
  // For calls that take `pieces` together, and whose lanes each have `in_lane` elements.
  const auto lanes_for = [&](int64_t pieces, int64_t in_lane) {
    const int64_t calls = walk.pieces / pieces;
    const int64_t in_call = pieces * in_piece;
    const int width = static_cast<int>(in_call / in_lane);
    const Sym call = Sym::index("step", walk.steps) * calls + Sym::index("piece", calls);
    const Sym is_inside = has_tail ? non_negative(product.k.extent / in_call - 1 - call) : 1;
    return Lanes({{product.batch.name, Sym::index("batch", product.batch.extent)},
                  {product.m.name, Sym::index("row", product.m.extent)},
                  {product.n.name, Sym::index("column", product.n.extent)},
                  {product.part.name, Sym::index("part", product.part.extent)},
                  {product.k.name, call * in_call + Lanes::lane(width) * in_lane},
                  {kIsInside, is_inside}},
                 width, is_inside);
  };
  if (!product.prologue) {
    print_operand(source, "a", kParametersOfA, product.a, lanes_for(1, in_address));
  }
  if (const std::optional<BlockScales>& scales = product.scales) {
    print_scales(source, "a_scales", kParametersOfA, scales->a, lanes_for(2, scales->block));
    print_scales(source, "b_scales", kParametersOfB, scales->b, lanes_for(2, scales->block));
  }
  if (product.nibbles && uses_tensor_cores(product.type, target)) {
    print_expansion(source, walk, *product.nibbles, product.type,
                    lanes_for(walk.pieces_of_b, kInWord));
  } else if (product.expands_b()) {
    print_expansion(source, walk, product.b, lanes_for(walk.pieces_of_b, 1));
  } else if (walk.loads_b) {
    print_load(source, *product.b->as<Address>(), lanes_for(1, 1));
  } else {
    print_operand(source, "b", kParametersOfB, *product.b->as<Address>(), lanes_for(1, in_address));
  }
}

Lanes lanes_of_run(const Loop& batch, const Loop& rows, const Loop& columns, int width) {
  const Sym run = Sym::index("run", ceil_div(columns.extent, Sym(width)));
  const Sym column = run * width + Lanes::lane(width);
  const bool has_tail = columns.extent.divisor() % width != 0;
  return {{{batch.name, Sym::index("batch", batch.extent)},
           {rows.name, Sym::index("row", rows.extent)},
           {columns.name, column}},
          width,
          has_tail ? non_negative(columns.extent - 1 - column) : 1};
}

void print_epilogue(Source& source, const Loop& batch, const Loop& rows, const Loop& columns,
                    int width) {
  const Stores& stores = source.kernel().stores;
  source.open("const auto epilogue = [=](Index batch, Index row, Index run, bool is_inside)");
  Body body(source, lanes_of_run(batch, rows, columns, width));
  for (const Expr& expr : post_order(roots_of(stores))) {
    if (const auto* sum = expr->as<Accumulator>()) {
      const std::string lane = sum->part == 0 ? "lane" : fmt::format("{} + lane", width);
      body.bind(expr, fmt::format("sums.at[{}]", width == 1 ? fmt::format("{}", sum->part) : lane),
                true);
    }
  }
  const Sym is_inside = Sym::index("is_inside", 2);
  for (const Store& store : stores) {
    if (store.value->as<Reduction>() == nullptr) {
      body.store(store, is_inside);
    } else {
      body.store_totals(store, source.kernel().as<MatrixProduct>()->totalled_columns, is_inside);
    }
  }
  body.print_shared();
  source.open("return [=](const auto& sums)");
  body.print_rest();
  source.close(";");
  source.close(";");
}

}  // namespace ingot::codegen::cuda
