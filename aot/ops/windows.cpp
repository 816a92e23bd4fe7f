#include "aot/ops/windows.h"

namespace ingot::aot {

Shape PaddedWindow::places(Graph& graph, const Shape& image) const {
  const Value windows = unfold(padded(filled(graph, DType::Bool, image, 0.0), 0.0), *this);
  return part(windows->shape, 2, std::ssize(image));
}

PaddedWindow read_window(Call& call, const Shape& image, const Shape& size) {
  const size_t count = size.size();
  PaddedWindow window{
      {size, call.list("strides", Ints(count, 1)), call.list("dilations", Ints(count, 1))}};
  const Ints pads = call.list("pads", Ints(2 * count, 0));
  check(image.size() == count + 2 && pads.size() == 2 * count && window.strides.size() == count &&
            window.dilations.size() == count,
        "the window {}, its strides, dilations or pads do not fit the input", size);
  const std::string mode = call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  for (size_t i = 0; i < count; ++i) {
    check(size[i].range().high > 0 && window.strides[i] > 0 && pads[i] >= 0 && pads[count + i] >= 0,
          "the window and its strides must be positive, and pads not negative");
    if (!mode.starts_with("SAME")) {
      window.before.emplace_back(pads[i]);
      window.after.emplace_back(pads[count + i]);
      continue;
    }
    const Sym& length = image[i + 2];
    const Sym last_start = (ceil_div(length, window.strides[i]) - 1) * window.strides[i];
    const Sym total = max(last_start + window.reach(i) - length, 0);
    window.before.push_back(mode == "SAME_UPPER" ? total / 2 : total - total / 2);
    window.after.push_back(total - window.before.back());
  }
  return window;
}

PaddedWindow read_filter_window(Call& call, Value weights) {
  check(weights->rank() > 2, "the weight needs at least 3 dimensions");
  const Shape filter = part(weights->shape, 2, weights->rank());
  check(!call.has("kernel_shape") ||
            std::ranges::equal(filter, call.attribute<Ints>("kernel_shape"),
                               [](const Sym& a, const Sym& b) { return equal(a, b) != 0; }),
        "kernel_shape contradicts the weight");
  return read_window(call, call.input(0)->shape, filter);
}

Value convolve_as_told(Call& call, Value x, Value weights) {
  const PaddedWindow window = read_filter_window(call, weights);
  return conv(window.padded(x, 0.0), weights,
              {window.strides, window.dilations, call.integer("group", 1)});
}

}  // namespace ingot::aot
