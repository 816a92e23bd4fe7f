#include "codegen/cuda/families.h"

#include <array>

#include "codegen/cuda/attention/attention.h"
#include "codegen/cuda/attention/paged.h"
#include "codegen/cuda/conv/conv.h"
#include "codegen/cuda/fft/fft.h"
#include "codegen/cuda/gemm/gemm.h"
#include "codegen/cuda/gemv/gemv.h"
#include "codegen/cuda/loops/loops.h"
#include "codegen/cuda/nms/nms.h"
#include "codegen/cuda/plugin/plugin.h"
#include "codegen/cuda/rnn/rnn.h"
#include "codegen/cuda/roi/roi.h"
#include "codegen/cuda/sample/sample.h"
#include "codegen/cuda/scan/scan.h"
#include "codegen/cuda/sort/sort.h"
#include "codegen/cuda/steer/steer.h"
#include "codegen/cuda/transpose/transpose.h"

namespace ingot::codegen::cuda {

std::span<const Family> families() {
  static const std::array kFamilies{
      gemv::family(),   conv::family(),      gemm::family(),   attention::family(),
      paged::family(),  transpose::family(), loops::family(),  scan::family(),
      sort::family(),   nms::family(),       fft::family(),    rnn::family(),
      sample::family(), roi::family(),       plugin::family(), steer::family()};
  return kFamilies;
}

std::span<const Header> headers() {
  static constexpr auto kHeaders = std::to_array<Header>({
#include "codegen/kernel_headers.inc"
  });
  return kHeaders;
}

}  // namespace ingot::codegen::cuda
