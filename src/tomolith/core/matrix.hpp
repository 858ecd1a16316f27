#pragma once

#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "tomolith/core/data_type.hpp"
#include "tomolith/core/range.hpp"

namespace tomolith {

template <class T>
constexpr DataType data_type_of() {
  for (int i = 0;; ++i) {
    const auto type = static_cast<DataType>(i);
    if (visit(type, []<class U>(U) { return std::is_same_v<T, U>; })) return type;
  }
}

/// Contiguous numbers on the host, of any type. Copies share them.
struct Numbers {
  const void* data = nullptr;
  DataType type = DataType::float64;  ///< Of each part, for complex numbers.
  Index size = 0;                     ///< A complex number counts once.
  bool is_complex = false;            ///< Real and imaginary parts take turns.
  std::shared_ptr<const void> owner;  ///< Null where the caller keeps `data` alive.

  template <class T>
  static Numbers borrow(const std::vector<T>& parts, bool is_complex = false) {
    return {parts.data(), data_type_of<T>(), std::ssize(parts) / (is_complex ? 2 : 1), is_complex};
  }
  template <class T>
  static Numbers own(std::vector<T> parts, bool is_complex = false) {
    const auto held = std::make_shared<const std::vector<T>>(std::move(parts));
    Numbers numbers = borrow(*held, is_complex);
    numbers.owner = held;
    return numbers;
  }

  Index parts() const { return is_complex ? 2 : 1; }

  /// Converts the numbers from `first` on until `out` is full. A complex one fills two places.
  template <class T>
  void read(Index first, std::span<T> out) const {
    visit(type, [&]<class Stored>(Stored) {
      const Stored* in = static_cast<const Stored*>(data) + first * parts();
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers.
      for (T& value : out) value = static_cast<T>(*in++);
    });
  }
  template <class T>
  std::vector<T> to_vector() const {
    std::vector<T> all(size * parts());
    read<T>(0, all);
    return all;
  }
};

enum class Storage {
  csr,            ///< `offsets` for each row and one more, `column_indices`, `values`.
  csc,            ///< `offsets` for each column and one more, `row_indices`, `values`.
  coo,            ///< `row_indices`, `column_indices`, `values`.
  dense_rows,     ///< `values`, row after row.
  dense_columns,  ///< `values`, column after column.
};

/// A matrix on the host as SciPy, MATLAB or a file has it. Indices count from 0 and may come in any order.
/// Entries in the same place add up.
struct Matrix {
  /// Of rows and of columns. The number of entries has no limit.
  static constexpr Index longest_side = (Index{1} << 31) - 1;

  Storage storage = Storage::csr;
  Index rows = 0;
  Index columns = 0;
  Numbers offsets;
  Numbers row_indices;
  Numbers column_indices;
  Numbers values;

  bool is_dense() const { return storage == Storage::dense_rows || storage == Storage::dense_columns; }
};

/// A copy of some rows of a valid matrix.
Matrix take_rows(const Matrix& matrix, Range rows);

/// Calls `body(i)` for each `i` below a count, perhaps on several threads.
using Loop = std::function<void(Index, const std::function<void(Index)>&)>;

/// Throws `InputError`, naming the first bad entry, unless the arrays fit together, every index lies inside
/// the matrix and every value is finite in `precision`.
void validate(const Matrix& matrix, DataType precision = DataType::float64, const Loop& loop = nullptr);

}  // namespace tomolith
