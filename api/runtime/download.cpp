#include "api/runtime/handles.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

struct ingot_download {
  std::weak_ptr<runtime::Context> context;
  ir::DType type;
  Ints shape;
  std::unique_ptr<runtime::Transfer> transfer;
};

ingot_status ingot_download_start(ingot_context* context, const char* name,
                                  ingot_download** download) {
  return create(download, [&] {
    runtime::Context& self = *required(context, "context").context;
    const runtime::Result& result = self.result(required(name, "name"));
    check(result.is_dense(), "the output '{}' has gaps between its rows: read it instead", name);
    return ingot_download{
        context->context, result.type, result.shape,
        self.queue(result.device).start_download(result.address, result.dense_bytes())};
  });
}

ingot_status ingot_download_finish(ingot_download* download, ingot_array** array) {
  return create(array, [&] {
    const Bytes bytes = required(download, "download").transfer->finish();
    if (const std::shared_ptr<runtime::Context> context = download->context.lock())
      context->expect_sound();
    return ir::Tensor{download->type, download->shape,
                      SharedBytes::holding({bytes.begin(), bytes.end()})};
  });
}

void ingot_download_destroy(ingot_download* download) { delete download; }
