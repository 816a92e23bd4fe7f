#include "codegen/cuda/functors.h"

namespace ingot::codegen::cuda {
namespace {

/// Whether a piece lies before the end of K.
constexpr const char* kIsInside = "#inside";

/// Defines `name`, a functor that starts its loads, and gives one that makes a piece of them.
void print_expansion(Source& source, std::string_view name, std::string_view parameters,
                     const Expr& element, const Lanes& lanes) {
  source.open("const auto {} = [=]({})", name, parameters);
  Body body(source, lanes);
  body.defer_arithmetic();
  const Expr is_inside = make_expr(Index{Sym::index(kIsInside, 2)}, DType::Bool);
  body.in_each_lane(text(
      "elements.at[lane] = {};",
      body.value(compute(Opcode::Select, {is_inside, element, constant(0.0, element->type)}))));
  body.print_shared();
  source.open("return [=]");
  source.line("Vector<float, {}> elements;", lanes.width());
  body.print_rest();
  source.line("return narrow_vector<{}>(elements);", memory_type(element->type));
  source.close(";");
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

void print_operands(Source& source, const MatrixProduct& product, int64_t step_bytes) {
  const Sym steps = ceil_div(product.k.extent, Sym(step_bytes / size_of(product.type)));
  const int width = static_cast<int>(kVectorBytes / size_of(product.type));
  const int64_t pieces = step_bytes / kVectorBytes;
  const Sym piece = Sym::index("step", steps) * pieces + Sym::index("piece", pieces);
  const Sym k = piece * width + Lanes::lane(width);
  const bool has_tail = product.k.extent.divisor() % (pieces * width) != 0;
  const Sym is_inside = has_tail ? non_negative(product.k.extent / width - 1 - piece) : 1;
  const Lanes lanes({{product.batch.name, Sym::index("batch", product.batch.extent)},
                     {product.m.name, Sym::index("row", product.m.extent)},
                     {product.n.name, Sym::index("column", product.n.extent)},
                     {product.part.name, Sym::index("part", product.part.extent)},
                     {product.k.name, k},
                     {kIsInside, is_inside}},
                    width, is_inside);
  print_operand(source, "a", "Index batch, Index row, Index step, Index piece", product.a, lanes);
  constexpr std::string_view kOfB =
      "Index batch, Index part, Index column, Index step, Index piece";
  if (product.expands_b()) {
    print_expansion(source, "b", kOfB, product.b, lanes);
  } else {
    print_operand(source, "b", kOfB, *product.b->as<Address>(), lanes);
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
                    int width, int64_t parts) {
  const Stores& stores = source.kernel().stores;
  source.open("const auto epilogue = [=](Index batch, Index row, Index run, bool is_inside)");
  Body body(source, lanes_of_run(batch, rows, columns, width));
  for (const Expr& expr : post_order(roots_of(stores))) {
    if (const auto* sum = expr->as<Accumulator>()) {
      body.bind(expr, sum->part == 0 ? "sums.at[lane]" : text("sums.at[{} + lane]", width), true);
    }
  }
  for (const Store& store : stores) body.store(store, Sym::index("is_inside", 2));
  body.print_shared();
  source.open("return [=](const Vector<float, {}>& sums)", parts * width);
  body.print_rest();
  source.close(";");
  source.close(";");
}

}  // namespace ingot::codegen::cuda
