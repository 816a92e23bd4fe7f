// All that a template can do with its values. None of it reaches outside, but for the date.
#pragma once

#include "tasks/jinja/value.h"

namespace ingot::tasks::jinja {

// Operators, in operators.cpp.

/// Arithmetic, `~`, a comparison or `in`.
Value apply_operator(Heap& heap, std::string_view sign, const Value& a, const Value& b);
/// What a loop goes through.
Values items_of(Heap& heap, const Value& x);
/// `x[key]`, which may be undefined.
Value item_of(Heap& heap, const Value& x, const Value& key);
/// `x.name`: a method before an item.
Value attribute_of(Heap& heap, const Value& x, const std::string& name);
/// A bound that is none was left out.
Value slice_of(Heap& heap, const Value& x, const Value& start, const Value& stop,
               const Value& step);

// Methods of strings and dictionaries, in methods.cpp.

using Builtin = Value (*)(Heap& heap, const Value& x, const Arguments& arguments);
using Builtins = std::map<std::string_view, Builtin>;

/// Null if there is none.
Builtin find_method(const Value& x, std::string_view name);
MarkedText joined(Heap& heap, const Values& items, const MarkedText& separator);

// Filters, tests and global functions, in filters.cpp.

Value apply_filter(Heap& heap, std::string_view name, const Value& x, const Arguments& arguments);
bool passes_test(Heap& heap, std::string_view name, const Value& x, const Arguments& arguments);
Namespace global_functions(Heap& heap);

}  // namespace ingot::tasks::jinja
