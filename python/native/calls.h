// How Python's threads call Ingot: without the GIL, and so that Ctrl-C and callbacks can stop them.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>

#include "ingot/observers.hpp"

namespace ingot::python {

/// While it lives, other Python threads run.
class Unlocked {
 public:
  Unlocked();

 private:
  nanobind::gil_scoped_release release_;
};

/// Destroying a handle may wait for a thread that is in a callback, so it must not hold the GIL.
template <class T>
std::shared_ptr<T> shared(T handle) {
  return {new T(std::move(handle)), [](T* old) {
            const nanobind::gil_scoped_release release;
            delete old;
          }};
}

/// An exception cannot cross C. This one is raised in place of the failure that it causes.
void defer(std::exception_ptr exception);

/// For this thread. An empty one is none.
void set_progress(ProgressListener::Callback callback);

/// Has Ingot's failures raised as the classes in ingot.errors.
void translate_exceptions();

}  // namespace ingot::python
