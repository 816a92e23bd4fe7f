#include "capture_replay/replay/lender.h"

#include "capture_replay/replay/scene.h"

namespace ingot::replay {
namespace {

/// In elements. Strides that go backwards count for nothing, since no call takes them.
double span_of(const Ints& shape, const Ints& strides) {
  double span = 1;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    span += std::max(static_cast<double>(strides[axis]), 0.0) *
            std::max(static_cast<double>(shape[axis]) - 1, 0.0);
  }
  return span;
}

}  // namespace

void* Lender::lend(const std::string& use, const Field& address, int64_t bytes) {
  constexpr uint64_t kAlignment = 256;
  if (address.is_null()) return nullptr;
  const size_t offset = static_cast<uint64_t>(address.integer()) % kAlignment;
  std::vector<Loan>& loans = loans_[use];
  if (const size_t size = offset + bytes; loans.empty() || loans.back().size < size)
    loans.push_back({runtime_.allocate(size), size});
  loans.back().offset = offset;
  return static_cast<std::byte*>(loans.back().buffer.data()) + offset;
}

TensorView Lender::lend(const std::string& use, const Field& arguments, const ir::Tensor& outline) {
  TensorView view(static_cast<ingot_type>(outline.type), nullptr, outline.shape, INGOT_DEVICE);
  int64_t bytes = outline.byte_size();
  if (arguments.has("strides")) {
    view.strides = arguments["strides"].integers();
    if (view.strides.size() != view.shape.size())
      arguments["strides"].refuse("there must be one for each dimension");
    const double span = span_of(view.shape, view.strides) * size_of(outline.type);
    if (span > static_cast<double>(most_bytes_)) throw PassOver();
    bytes = static_cast<int64_t>(span);
  }
  if (bytes > most_bytes_) throw PassOver();
  view.data = lend(use, arguments["address"], bytes);
  if (view.data != nullptr) loans_[use].back().strides = view.strides;
  return view;
}

void Lender::fill(const std::string& use, const ir::Tensor& tensor) {
  if (!loans_.contains(use)) return;
  Loan& loan = loans_[use].back();
  if (loan.strides.size() != tensor.shape.size() || loan.strides.empty())
    return loan.buffer.write(tensor.data.bytes, loan.offset);
  const int64_t size = size_of(tensor.type);
  std::vector<std::byte> spread(loan.size - loan.offset);
  for (int64_t i = 0; i < ir::element_count(tensor.shape); ++i) {
    uint64_t place = 0;
    int64_t rest = i;
    for (size_t axis = loan.strides.size(); axis-- > 0; rest /= tensor.shape[axis])
      place += static_cast<uint64_t>(rest % tensor.shape[axis]) * loan.strides[axis];
    if (place >= spread.size() / size) throw PassOver();
    std::copy_n(&tensor.data.bytes[i * size], size, &spread[place * size]);
  }
  loan.buffer.write(spread, loan.offset);
}

}  // namespace ingot::replay
