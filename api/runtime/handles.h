// The handles that more than one file opens.
#pragma once

#include "api/boundary.h"
#include "runtime/exec/context.h"

struct ingot_runtime {
  std::shared_ptr<ingot::runtime::Runtime> runtime;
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
