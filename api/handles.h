// The handles that more than one file opens.
#pragma once

#include "api/boundary.h"
#include "runtime/model.h"

struct ingot_runtime {
  std::shared_ptr<ingot::runtime::Runtime> runtime;
};

struct ingot_model {
  std::shared_ptr<ingot::runtime::Model> model;
};
