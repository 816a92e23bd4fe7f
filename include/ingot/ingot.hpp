// Ingot in C++20: header-only, over the C ABI in ingot.h, whose comments hold here too.
//
//   auto engine = ingot::Builder::from_onnx("model.onnx").build();
//   ingot::Context context(ingot::Runtime().load(engine));
//   context.set_input("image", {pixels, {1, 3, 224, 224}});
//   context.run();
//   ingot::Array logits = context.output("logits");
#pragma once

#include "ingot/builder.hpp"
#include "ingot/cache.hpp"
#include "ingot/observers.hpp"
#include "ingot/runtime.hpp"
