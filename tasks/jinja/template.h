// Chat templates, in the part of Jinja that models use. A template is data: it can read only what
// it is given, and its time and memory are limited.
#pragma once

#include "tasks/jinja/expressions.h"

namespace ingot::tasks::jinja {

/// Safe on any thread.
class Template {
 public:
  explicit Template(std::string_view source);

  /// `variables` are values of the heap.
  [[nodiscard]] MarkedText render(Heap& heap, Namespace variables) const;

 private:
  Node<void> body_;
};

}  // namespace ingot::tasks::jinja
