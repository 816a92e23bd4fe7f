/* The C ABI from end to end: builds y = Relu(x), runs it, and prints the result. */
#include <stdio.h>
#include <stdlib.h>

#include "ingot/ingot.h"

static void check(ingot_status status) {
  if (status == INGOT_OK) return;
  fprintf(stderr, "error: %s\n", ingot_last_error());
  exit(1);
}

static ingot_engine* build(void) {
  const int64_t shape[] = {INGOT_DYNAMIC};
  const ingot_port port = {"x", INGOT_FLOAT32, 1, shape};
  ingot_builder* builder = NULL;
  ingot_engine* engine = NULL;
  ingot_value x = 0;
  ingot_value y = 0;
  check(ingot_builder_create(&builder));
  check(ingot_builder_add_input(builder, &port, NULL, &x));
  const ingot_layer relu = {.op = "Relu", .inputs = &x, .input_count = 1};
  check(ingot_builder_add_layer(builder, &relu, &y, 1));
  check(ingot_builder_mark_output(builder, "y", y));
  check(ingot_builder_build(builder, NULL, &engine));
  ingot_builder_destroy(builder);
  return engine;
}

int main(void) {
  ingot_engine* engine = build();
  ingot_runtime* runtime = NULL;
  ingot_model* model = NULL;
  ingot_context* context = NULL;
  check(ingot_runtime_create(NULL, &runtime));
  check(ingot_model_load(runtime, engine, NULL, &model));
  check(ingot_context_create(model, &context));
  /* The context keeps alive all that it needs. */
  ingot_model_destroy(model);
  ingot_runtime_destroy(runtime);
  ingot_engine_destroy(engine);

  const float values[] = {-1, 2, -3, 4};
  const int64_t shape[] = {4};
  const ingot_tensor x = {INGOT_FLOAT32, INGOT_HOST, 1, shape, NULL, values};
  ingot_array* y = NULL;
  check(ingot_context_set_input(context, "x", &x));
  check(ingot_context_enqueue(context));
  check(ingot_context_read_output(context, "y", &y));

  const float* results = ingot_array_tensor(y)->data;
  printf("%g %g %g %g\n", results[0], results[1], results[2], results[3]);
  ingot_array_destroy(y);
  ingot_context_destroy(context);
  return 0;
}
