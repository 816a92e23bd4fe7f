// Memory as a plugin's body sees it.
#pragma once

#include "math.cuh"

namespace ingot {

/// An element of a type that C++ lacks. It reads as its value, and rounds what it is given.
template <class T>
class Element {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  INGOT_INLINE Element(Register<T> value) : stored_(narrow<T>(value)) {}
  INGOT_INLINE operator Register<T>() const { return widen(stored_); }
  // NOLINTEND(google-explicit-constructor)

  INGOT_INLINE Element& operator+=(Register<T> other) { return *this = widen(stored_) + other; }
  INGOT_INLINE Element& operator-=(Register<T> other) { return *this = widen(stored_) - other; }
  INGOT_INLINE Element& operator*=(Register<T> other) { return *this = widen(stored_) * other; }
  INGOT_INLINE Element& operator/=(Register<T> other) { return *this = widen(stored_) / other; }

 private:
  T stored_;
};

template <class T>
using Exposed = Either<kIsSame<T, Register<T>>, T, Element<T>>;

template <class T>
INGOT_INLINE const Exposed<T>* exposed(const T* elements) {
  return reinterpret_cast<const Exposed<T>*>(elements);
}
template <class T>
INGOT_INLINE Exposed<T>* exposed(T* elements) {
  return reinterpret_cast<Exposed<T>*>(elements);
}

}  // namespace ingot
