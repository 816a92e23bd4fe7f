/* An app that uses CUDA itself, and has Ingot work in its context, on its stream and in its memory.
 * It squares lists of several lengths. The driver is opened by name, so no toolkit is needed. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "ingot/ingot.h"

static void check(ingot_status status) {
  if (status == INGOT_OK) return;
  fprintf(stderr, "error: %s\n", ingot_last_error());
  exit(1);
}

static void check_cuda(int result) {
  if (result == 0) return;
  fprintf(stderr, "error: CUDA failed with %d\n", result);
  exit(1);
}

static struct {
  int (*init)(unsigned flags);
  int (*create_context)(void** context, unsigned flags, int device);
  int (*create_stream)(void** stream, unsigned flags);
  int (*allocate)(void** memory, size_t bytes);
  int (*copy)(void* to, const void* from, size_t bytes, void* stream);
  int (*wait)(void* stream);
} cuda;

static void open_driver(void) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == NULL) {
    fprintf(stderr, "error: this sample needs an NVIDIA GPU and its driver\n");
    exit(1);
  }
  *(void**)&cuda.init = dlsym(driver, "cuInit");
  *(void**)&cuda.create_context = dlsym(driver, "cuCtxCreate_v2");
  *(void**)&cuda.create_stream = dlsym(driver, "cuStreamCreate");
  *(void**)&cuda.allocate = dlsym(driver, "cuMemAlloc_v2");
  *(void**)&cuda.copy = dlsym(driver, "cuMemcpyAsync");
  *(void**)&cuda.wait = dlsym(driver, "cuStreamSynchronize");
}

static ingot_engine* build(void) {
  const int64_t shape[] = {INGOT_DYNAMIC};
  const ingot_port port = {"x", INGOT_FLOAT32, 1, shape};
  ingot_builder* builder = NULL;
  ingot_engine* engine = NULL;
  ingot_value factors[2] = {0};
  ingot_value y = 0;
  check(ingot_builder_create(&builder));
  check(ingot_builder_add_input(builder, &port, NULL, &factors[0]));
  factors[1] = factors[0];
  const ingot_layer square = {.op = "Mul", .inputs = factors, .input_count = 2};
  check(ingot_builder_add_layer(builder, &square, &y, 1));
  check(ingot_builder_mark_output(builder, "y", y));
  check(ingot_builder_build(builder, NULL, &engine));
  ingot_builder_destroy(builder);
  return engine;
}

int main(void) {
  const float values[] = {1, 2, 3, 4};
  void* cuda_context = NULL;
  void* stream = NULL;
  void* x = NULL;
  void* y = NULL;
  open_driver();
  check_cuda(cuda.init(0));
  check_cuda(cuda.create_context(&cuda_context, 0, 0));
  check_cuda(cuda.create_stream(&stream, 1));
  check_cuda(cuda.allocate(&x, sizeof values));
  check_cuda(cuda.allocate(&y, sizeof values));

  /* The runtime takes the context that is current. */
  ingot_engine* engine = build();
  ingot_runtime* runtime = NULL;
  ingot_model* model = NULL;
  ingot_context* context = NULL;
  check(ingot_runtime_create(NULL, &runtime));
  check(ingot_model_load(runtime, engine, NULL, &model));
  check(ingot_context_create_on_stream(model, stream, &context));
  check(ingot_context_bind_output(context, "y", y, sizeof values));

  for (int64_t length = 2; length <= 4; ++length) {
    const ingot_tensor input = {INGOT_FLOAT32, INGOT_DEVICE, 1, &length, NULL, x};
    float squares[4];
    check(ingot_context_set_input(context, "x", &input));
    check_cuda(cuda.copy(x, values, length * sizeof(float), stream));
    check(ingot_context_enqueue(context));
    check_cuda(cuda.copy(squares, y, length * sizeof(float), stream));
    check_cuda(cuda.wait(stream));
    for (int64_t i = 0; i < length; ++i) printf(i + 1 < length ? "%g " : "%g\n", squares[i]);
  }

  ingot_context_destroy(context);
  ingot_model_destroy(model);
  ingot_runtime_destroy(runtime);
  ingot_engine_destroy(engine);
  return 0;
}
