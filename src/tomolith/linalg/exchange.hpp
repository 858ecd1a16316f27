#pragma once

// How the rows of a shared vector travel between ranks: `Vector`'s `read`, `write` and `add` for such a one.

#include "tomolith/linalg/vector.hpp"

namespace tomolith {

template <class T>
void fetch_shared(const Input<T>& from, Shape corner, const View<T>& part);
template <class T>
void write_shared(const Vector<T>& to, Shape corner, const View<const T>& part);
template <class T>
void add_shared(const Vector<T>& to, Shape corner, const View<const T>& part);

}  // namespace tomolith
