#pragma once

// A matrix on the host, so that solvers are tested apart from the library's operators.

#include <complex>
#include <numeric>

#include "support/devices.hpp"
#include "tomolith/linalg/operator.hpp"

namespace tomolith::test {

using Doubles = std::vector<double>;

inline Doubles doubles(const std::vector<float>& values) { return {values.begin(), values.end()}; }

template <class T>
Vector<T> vector_of(const Device& device, const Doubles& values, Shape shape) {
  const Vector<T> vector(device, shape);
  vector.write(0, 0, to_device(device, std::vector<T>(values.begin(), values.end()), shape));
  return vector;
}

template <class T>
Doubles values_of(const Vector<T>& vector) {
  const auto values = to_host(vector.block());
  return {values.begin(), values.end()};
}

/// Rows of real entries, multiplied in double.
struct HostMatrix {
  static HostMatrix random(Index rows, Index columns, unsigned seed, float low = -0.5F, float high = 0.5F) {
    return {rows, columns, doubles(noise(rows * columns, seed, low, high))};
  }

  /// The real form of the complex matrix with elements `entry(row, column)`.
  template <class Entry>
  static HostMatrix complex(Index rows, Index columns, const Entry& entry) {
    HostMatrix matrix{2 * rows, 2 * columns, Doubles(4 * rows * columns), true};
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < columns; ++j) {
        const std::complex<double> value = entry(i, j);
        matrix.at(2 * i, 2 * j) = matrix.at(2 * i + 1, 2 * j + 1) = value.real();
        matrix.at(2 * i + 1, 2 * j) = value.imag();
        matrix.at(2 * i, 2 * j + 1) = -value.imag();
      }
    }
    return matrix;
  }

  static HostMatrix random_complex(Index rows, Index columns, unsigned seed) {
    const HostMatrix parts = random(rows, 2 * columns, seed);
    return complex(rows, columns, [&](Index i, Index j) {
      return std::complex(parts.at(i, 2 * j), parts.at(i, 2 * j + 1));
    });
  }

  /// From 1 down to 1e-10.
  static HostMatrix graded_diagonal(Index size) {
    HostMatrix matrix{size, size, Doubles(size * size)};
    for (Index i = 0; i < size; ++i) matrix.at(i, i) = std::pow(1e-10, i / (size - 1.0));
    return matrix;
  }

  double& at(Index row, Index column) { return entries[row * columns + column]; }
  double at(Index row, Index column) const { return entries[row * columns + column]; }

  Doubles times(const Doubles& x) const {
    Doubles y(rows);
    for (Index i = 0; i < rows; ++i)
      y[i] = std::transform_reduce(x.begin(), x.end(), &entries[i * columns], 0.0);
    return y;
  }

  Doubles transpose_times(const Doubles& y) const {
    Doubles x(columns);
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < columns; ++j) x[j] += at(i, j) * y[i];
    }
    return x;
  }

  Index rows = 0;
  Index columns = 0;
  Doubles entries;
  bool is_complex = false;
};

template <class T>
class HostOperator final : public BasicOperator<T> {
 public:
  /// With `is_half`, each product first rounds its operand to the 11 bits of half precision.
  HostOperator(const Device& device, HostMatrix matrix, Shape domain, bool is_half = false)
      : BasicOperator<T>(device, domain, {1, 1, matrix.rows}, matrix.is_complex),
        matrix_(std::move(matrix)),
        is_half_(is_half) {}

  Vector<T> data(const Doubles& b) const { return vector_of<T>(this->device(), b, this->range()); }
  Vector<T> volume(const Doubles& x) const { return vector_of<T>(this->device(), x, this->domain()); }
  Vector<T> zeros() const { return volume(Doubles(matrix_.columns)); }

  mutable Index products = 0;
  mutable Index adjoints = 0;
  /// Products after this many give NaN.
  Index sound_products = std::numeric_limits<Index>::max();

 private:
  Doubles operand(const Vector<const T>& vector) const {
    Doubles values = values_of(vector);
    for (double& value : values) {
      int exponent = 0;
      const double fraction = std::frexp(value, &exponent);
      if (is_half_) value = std::ldexp(std::round(2048 * fraction), exponent - 11);
    }
    return values;
  }

  void multiply(const Vector<const T>& x, const Vector<T>& y) const override {
    copy(data(matrix_.times(operand(x))), y);
    if (++products > sound_products) fill(y, NAN);
  }
  void multiply_adjoint(const Vector<const T>& y, const Vector<T>& x) const override {
    ++adjoints;
    copy(volume(matrix_.transpose_times(operand(y))), x);
  }

  HostMatrix matrix_;
  bool is_half_;
};

/// Calls `check(T{})` for float, and for double.
template <class Check>
void for_each_type(const Check& check) {
  {
    SCOPED_TRACE("float");
    check(0.0F);
  }
  SCOPED_TRACE("double");
  check(0.0);
}

}  // namespace tomolith::test
