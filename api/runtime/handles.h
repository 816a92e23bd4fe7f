// The handles that more than one file opens.
#pragma once

#include <mutex>

#include "api/boundary.h"
#include "runtime/exec/context.h"

struct ingot_runtime {
  std::shared_ptr<ingot::runtime::Runtime> runtime;
  std::mutex copying{};
  std::unique_ptr<ingot::runtime::Queue> copies{};  ///< Made for the first of ingot_runtime_copy.
};

struct ingot_model {
  std::shared_ptr<ingot::runtime::Model> model;
};

struct ingot_context {
  std::shared_ptr<ingot::runtime::Context> context;
};

struct ingot_buffer {
  std::shared_ptr<ingot::runtime::Runtime> runtime;
  size_t size;
  ingot::runtime::Allocation memory;
};
