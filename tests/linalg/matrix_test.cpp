#include <algorithm>
#include <complex>
#include <numeric>

#include "support/devices.hpp"
#include "tomolith/linalg/callback_operator.hpp"
#include "tomolith/linalg/matrix_operator.hpp"

namespace tomolith::test {
namespace {

DEVICE_SUITE(MatrixOperator);

struct Entry {
  Index row;
  Index column;
  std::complex<double> value;
};

/// A matrix as a plain list, which is the truth for every other form.
struct Listed {
  Index rows;
  Index columns;
  bool is_complex;
  std::vector<Entry> entries;

  /// Unsorted, with repeats. Every seventh row is empty, and row 1 has a third of the entries.
  static Listed random(Index rows, Index columns, Index count, bool is_complex = false) {
    Listed listed{rows, columns, is_complex, {}};
    std::mt19937 pick(1);
    const std::vector<float> parts = noise(2 * count, 2);
    for (Index k = 0; k < count; ++k) {
      const Index row = pick() % rows;
      listed.entries.push_back({k % 3 == 0 || row % 7 == 0 ? 1 : row,
                                static_cast<Index>(pick() % columns),
                                {parts[2 * k] / 3.0, is_complex ? parts[2 * k + 1] / 3.0 : 0}});
    }
    return listed;
  }

  template <class Integer = std::int32_t>
  Matrix as(Storage storage) const {
    Matrix matrix{storage, rows, columns};
    const Index parts = is_complex ? 2 : 1;
    std::vector<Entry> sorted = entries;
    const auto line = storage == Storage::csr ? &Entry::row : &Entry::column;
    if (storage != Storage::coo) std::ranges::sort(sorted, {}, line);
    std::vector<double> values(parts * (matrix.is_dense() ? rows * columns : std::ssize(entries)));
    std::vector<Index> offsets((storage == Storage::csr ? rows : columns) + 1);
    std::vector<Integer> row_indices;
    std::vector<Integer> column_indices;
    for (const Entry& entry : sorted) {
      Index at = std::ssize(row_indices);
      if (storage == Storage::dense_rows) at = entry.row * columns + entry.column;
      if (storage == Storage::dense_columns) at = entry.column * rows + entry.row;
      values[at * parts] += entry.value.real();
      values[at * parts + parts - 1] += entry.value.imag();
      row_indices.push_back(static_cast<Integer>(entry.row));
      column_indices.push_back(static_cast<Integer>(entry.column));
      ++offsets[entry.*line + 1];
    }
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    matrix.values = Numbers::own(values, is_complex);
    if (matrix.is_dense()) return matrix;
    if (storage != Storage::coo) matrix.offsets = Numbers::own(offsets);
    if (storage != Storage::csr) matrix.row_indices = Numbers::own(row_indices);
    if (storage != Storage::csc) matrix.column_indices = Numbers::own(column_indices);
    return matrix;
  }

  std::vector<double> times(const std::vector<float>& in, bool adjoint, bool complex_vectors) const {
    const Index parts = complex_vectors ? 2 : 1;
    std::vector<double> out(parts * (adjoint ? columns : rows));
    for (const auto& [row, column, value] : entries) {
      const Index from = parts * (adjoint ? row : column);
      const Index to = parts * (adjoint ? column : row);
      const auto term = (adjoint ? std::conj(value) : value) *
                        std::complex<double>(in[from], complex_vectors ? in[from + 1] : 0);
      out[to] += term.real();
      out[to + parts - 1] += term.imag();
    }
    return out;
  }
};

template <class T>
std::vector<T> product(const BasicOperator<T>& a, const std::vector<float>& x, bool adjoint = false) {
  const Array<T> in =
      to_device(a.device(), std::vector<T>(x.begin(), x.end()), adjoint ? a.range() : a.domain());
  const Vector<T> out = filled(Vector<T>(a.device(), adjoint ? a.domain() : a.range()), NAN);
  adjoint ? a.adjoint(in, out) : a.apply(in, out);
  return to_host(out.block());
}

template <class T>
void expect_products(const std::unique_ptr<BasicOperator<T>>& a, const Listed& truth,
                     double bound = sizeof(T) == 4 ? 2e-6 : 1e-14) {
  for (const bool adjoint : {false, true}) {
    const std::vector<float> in = noise((adjoint ? a->range() : a->domain()).size(), 3);
    EXPECT_LT(relative_error(product(*a, in, adjoint), truth.times(in, adjoint, a->is_complex())), bound)
        << "adjoint " << adjoint;
  }
}

constexpr std::array storages{Storage::csr, Storage::csc, Storage::coo, Storage::dense_rows,
                              Storage::dense_columns};
constexpr Shape volume{5, 7, 9};

TEST_P(MatrixOperator, EveryStorageGivesTheSameProducts) {
  for (const bool is_complex : {false, true}) {
    const Listed listed = Listed::random(301, volume.size(), 6000, is_complex);
    for (const Storage storage : storages) {
      SCOPED_TRACE(testing::Message()
                   << "storage " << static_cast<int>(storage) << ", complex " << is_complex);
      expect_products(matrix_operator<float>(device, listed.as(storage), volume), listed);
      expect_products(matrix_operator<double>(device, listed.as<std::uint64_t>(storage), volume), listed);
      const auto a =
          matrix_operator<float>(device, listed.as<std::int16_t>(storage), volume, {.complex = true});
      EXPECT_EQ(a->domain(), (Shape{5, 7, 18}));
      EXPECT_EQ(a->range(), (Shape{1, 1, 602}));
      expect_products(a, listed);
    }
  }
}

TEST_P(MatrixOperator, TakesMatlabOrder) {
  std::vector<Index> numbers;
  for (Index z = 0; z < volume.z; ++z) {
    for (Index y = 0; y < volume.y; ++y) {
      for (Index x = 0; x < volume.x; ++x) numbers.push_back(z + volume.z * (y + volume.y * x));
    }
  }
  const Listed listed = Listed::random(40, volume.size(), 900, true);
  Listed matlab = listed;
  for (Entry& entry : matlab.entries) entry.column = numbers[entry.column];
  for (const Storage storage : storages)
    expect_products(matrix_operator<float>(device, matlab.as(storage), volume, {ColumnOrder::matlab}),
                    listed);
}

TEST_P(MatrixOperator, StepsOverWideGaps) {
  const Shape line{1, 1, 270'000};
  Listed listed = Listed::random(140'000, line.x, 9000);
  // Steps of exactly 65,535 and 65,536, a stored zero, and a value that float holds only as a subnormal.
  for (const Index column : {0, 65'535, 131'071, 262'143}) listed.entries.push_back({7, column, 1});
  listed.entries.insert(listed.entries.end(), {{7, 5, 0}, {7, 9, 1e-42}});
  expect_products(matrix_operator<float>(device, listed.as(Storage::coo), line), listed);
  expect_products(matrix_operator<float>(device, listed.as(Storage::csr), {30, 90, 100}, {.compact = true}),
                  listed, 1e-4);
}

TEST_P(MatrixOperator, TakesThinAndLargeDenseMatrices) {
  for (const auto& [rows, columns] : {std::pair<Index, Index>{2, 70'001}, {70'001, 1}, {700, 2100}}) {
    const Listed listed = Listed::random(rows, columns, 30'000);
    expect_products(matrix_operator<double>(device, listed.as(Storage::dense_columns), {1, 1, columns}),
                    listed, 1e-13);
  }
}

TEST_P(MatrixOperator, AMatrixWithoutEntriesGivesZeros) {
  const auto a =
      matrix_operator<float>(device, Listed{3, 4, false, {}}.as(Storage::csr), {1, 2, 2}, {.compact = true});
  EXPECT_EQ(product(*a, noise(4, 1)), std::vector<float>(3));
  EXPECT_EQ(product(*a, noise(3, 1), true), std::vector<float>(4));
  EXPECT_EQ(product(*a->split(2)[1].rows, noise(4, 1)), std::vector<float>(1));
}

TEST_P(MatrixOperator, SubsetsShareOutTheRows) {
  const Listed listed = Listed::random(301, volume.size(), 6000);
  const std::vector<float> x = noise(volume.size(), 1);
  const std::vector<float> y = noise(301, 2);
  for (const auto& [storage, compact] :
       {std::pair{Storage::csr, false}, {Storage::csr, true}, {Storage::dense_rows, false}}) {
    const auto a = matrix_operator<float>(device, listed.as(storage), volume, {.compact = compact});
    const Array<float> whole = to_device(device, product(*a, x));
    const Array<float> data = to_device(device, y);
    std::vector<double> total(volume.size());
    for (const auto& subset : a->split(8)) {
      EXPECT_NEAR(subset.rows->range().x, 301 / 8.0, 1);
      EXPECT_LT(relative_error(product(*subset.rows, x), to_host(subset.take(whole).block())), 1e-6);
      const std::vector<float> part = product(*subset.rows, to_host(subset.take(data).block()), true);
      std::ranges::transform(total, part, total.begin(), std::plus());
    }
    EXPECT_LT(relative_error(total, product(*a, y, true)), 1e-6);
  }
}

TEST_P(MatrixOperator, ThreadsChangeNoBit) {
  const Matrix matrix = Listed::random(3000, volume.size(), 40'000).as(Storage::coo);
  const auto many = matrix_operator<float>(device, matrix, volume);
  const auto one = matrix_operator<float>(Device::open({GetParam(), 1}), matrix, volume);
  EXPECT_EQ(product(*many, noise(volume.size(), 1)), product(*one, noise(volume.size(), 1)));
  EXPECT_EQ(product(*many, noise(3000, 1), true), product(*one, noise(3000, 1), true));
}

TEST_P(MatrixOperator, CallbacksAreAnOperator) {
  const CallbackOperator<double> a(
      device, {1, 1, 3}, {1, 1, 3},
      [](const auto& in, const auto& out) { combine<double>(out, 2, in, 0, in); },
      [](const auto& in, const auto& out) { combine<double>(out, 3, in, 0, in); });
  EXPECT_THAT(product(a, {1, 2, 3}), testing::ElementsAre(2, 4, 6));
  EXPECT_THAT(product(a, {1, 2, 3}, true), testing::ElementsAre(3, 6, 9));
}

TEST(MatrixChecks, NameTheBadEntry) {
  const Device cpu = Device::cpu();
  const auto build = [&](const std::vector<int>& offsets, const std::vector<int>& columns,
                         const std::vector<double>& values, Shape shape = {1, 2, 2}) {
    matrix_operator<float>(cpu,
                           {.rows = 3,
                            .columns = 4,
                            .offsets = Numbers::borrow(offsets),
                            .column_indices = Numbers::borrow(columns),
                            .values = Numbers::borrow(values)},
                           shape);
  };
  EXPECT_NO_THROW(build({0, 2, 2, 3}, {1, 1, 3}, {1, 2, 3}));
  EXPECT_ERROR(build({0, 2, 1, 3}, {1, 1, 3}, {1, 2, 3}), InputError,
               "row offset 2 is 1, less than the 2 before it");
  EXPECT_ERROR(build({1, 2, 2, 3}, {1, 1, 3}, {1, 2, 3}), InputError, "start at 1, not at 0");
  EXPECT_ERROR(build({0, 2, 2, 4}, {1, 1, 3}, {1, 2, 3}), InputError, "end at 4, but it has 3 values");
  EXPECT_ERROR(build({0, 2, 3}, {1, 1, 3}, {1, 2, 3}), InputError, "has 3 row offsets, but needs 4");
  EXPECT_ERROR(build({0, 2, 2, 3}, {1, 1}, {1, 2, 3}), InputError, "has 2 column indices, but needs 3");
  EXPECT_ERROR(build({0, 2, 2, 3}, {1, 1, 4}, {1, 2, 3}), InputError,
               "entry 2 of the matrix (row 2, column 4, counting from 0) lies outside");
  EXPECT_ERROR(build({0, 2, 2, 3}, {1, -1, 4}, {1, 2, 3}), InputError, "(row 0, column -1,");
  EXPECT_ERROR(build({0, 2, 2, 3}, {1, 1, 3}, {1, NAN, 3}), InputError,
               "entry 1 of the matrix (row 0, column 1, counting from 0) is NaN");
  EXPECT_ERROR(build({0, 2, 2, 3}, {1, 1, 3}, {1, 2, 1e300}), InputError, "infinite in float32");
  EXPECT_ERROR(build({0, 2, 2, 3}, {1, 1, 3}, {1, 2, 3}, {1, 2, 3}), InputError,
               "3 x 4, but a volume of 1 x 2 x 3 needs 6 columns");
  EXPECT_ERROR(validate(Listed{2, 3, true, {{1, 2, {0, NAN}}}}.as(Storage::dense_columns)), InputError,
               "(row 1, column 2,");
  EXPECT_ERROR(validate(Listed{2, 3, false, {{1, 2, 1}}}.as<double>(Storage::coo)), InputError,
               "must be integers");
}

}  // namespace
}  // namespace tomolith::test
