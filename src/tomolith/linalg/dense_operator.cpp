#include "tomolith/linalg/dense_operator.hpp"

#include "tomolith/linalg/matrix.kernel.hpp"
#include "tomolith/linalg/sparse_operator.hpp"

namespace tomolith {
namespace {

/// The terms that one piece sums, at most, unless there would be too many pieces.
constexpr Index piece_length = 64;
constexpr Index most_pieces = 1024;
/// The numbers that a CPU thread keeps in its nearest cache.
constexpr Index strip_length = 2048;

template <class T>
class DenseOperator final : public BasicOperator<T> {
 public:
  /// Rows lie `pitch` apart in `entries`, which `owner` keeps alive.
  DenseOperator(Shape domain, Index rows, bool is_complex, std::shared_ptr<const Array<T>> owner,
                View<const T> entries, Index pitch)
      : BasicOperator<T>(entries.device(), domain, {1, 1, rows}, is_complex),
        owner_(std::move(owner)),
        entries_(std::move(entries)),
        rows_(rows),
        columns_(domain.size()),
        pitch_(pitch) {}

  Index most_subsets() const override {
    return this->is_complex() ? 1 : std::min(rows_, most_matrix_subsets);
  }

 private:
  void multiply(const Vector<const T>& x, const Vector<T>& y) const override {
    if (this->device().kind() == DeviceKind::cpu) return multiply_on_cpu(x.block().data(), y.block().data());
    const Index count = std::min({round_up(divide_up(columns_, piece_length), 32), most_pieces, columns_});
    multiply_in_pieces(kernels::multiply_dense<T>, count, x.block(), y.block());
  }

  void multiply_adjoint(const Vector<const T>& y, const Vector<T>& x) const override {
    if (this->device().kind() == DeviceKind::cpu) return adjoint_on_cpu(y.block().data(), x.block());
    multiply_in_pieces(kernels::multiply_dense_adjoint<T>,
                       std::min(divide_up(rows_, piece_length), most_pieces), y.block(), x.block());
  }

  void multiply_in_pieces(const auto& kernel, Index count, const View<const T>& in,
                          const View<T>& out) const {
    const View<T> pieces = pieces_.reserve(this->device(), {1, count, out.size()});
    launch(this->device(), kernel, {1, divide_up(pieces.size(), dialect::group_size), dialect::group_size},
           entries_, rows_, columns_, pitch_, count, in, pieces);
    launch(this->device(), kernels::add_dense_pieces<T>, out.shape(), pieces, out.size(), count, out);
  }

  // The kernels' inner loops would stay scalar on the CPU.

  void multiply_on_cpu(const T* x, T* y) const {
    parallel_runs(this->device(), rows_, divide_up(32 * strip_length, columns_),
                  [&](Index first, Index last) {
                    for (Index row = first; row < last; ++row) {
                      const T* a = entries_.data() + row * pitch_;
                      double total = 0;
                      for (Index start = 0; start < columns_; start += strip_length) {
                        const Index end = std::min(columns_, start + strip_length);
                        T sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(16)
                        for (Index column = start; column < end; ++column) sum += a[column] * x[column];
                        total += sum;
                      }
                      y[row] = static_cast<T>(total);
                    }
                  });
  }

  void adjoint_on_cpu(const T* y, const View<T>& x) const {
    const Index count = std::min(divide_up(rows_, 4 * piece_length), most_pieces);
    const Index strips = divide_up(columns_, strip_length);
    const View<T> pieces = pieces_.reserve(this->device(), {1, count, columns_});
    this->device().parallel_for(count * strips, [&](Index task) {
      const Index piece = task / strips;
      const Index start = task % strips * strip_length;
      const Index length = std::min(strip_length, columns_ - start);
      T* sums = pieces.data() + piece * columns_ + start;
      std::fill_n(sums, length, 0);
      for (Index row = rows_ * piece / count; row < rows_ * (piece + 1) / count; ++row) {
        const T* a = entries_.data() + row * pitch_ + start;
        const T factor = y[row];
#pragma omp simd
        for (Index k = 0; k < length; ++k) sums[k] += factor * a[k];
      }
    });
    launch(this->device(), kernels::add_dense_pieces<T>, x.shape(), pieces, columns_, count, x);
  }

  std::vector<typename BasicOperator<T>::Subset> deal(Index count) const override {
    std::vector<typename BasicOperator<T>::Subset> subsets;
    for (Index s = 0; s < count; ++s) {
      Order list;
      for (Index row = s; row < rows_; row += count) list.push_back(row);
      const View<const T> entries = entries_.part(s * pitch_, {1, 1, entries_.size() - s * pitch_});
      subsets.push_back(
          listed_subset<T>(std::make_shared<DenseOperator>(this->domain(), std::ssize(list), false, owner_,
                                                           entries, pitch_ * count),
                           list));
    }
    return subsets;
  }

  std::shared_ptr<const Array<T>> owner_;
  View<const T> entries_;
  Index rows_;
  Index columns_;
  Index pitch_;
  mutable Array<T> pieces_;
};

/// Writes `count` rows from `first` in real form: a complex entry becomes a 2 x 2 block.
template <class T>
void convert_rows(const Matrix& matrix, const Order& voxels, bool is_complex, Index first, Index count,
                  T* out) {
  const Index n = matrix.columns;
  const Index parts = matrix.values.parts();
  const bool by_rows = matrix.storage == Storage::dense_rows;
  std::vector<T> line((by_rows ? n : count) * parts);
  for (Index outer = 0; outer < (by_rows ? count : n); ++outer) {
    matrix.values.read<T>(by_rows ? (first + outer) * n : outer * matrix.rows + first, line);
    for (Index inner = 0; inner < (by_rows ? n : count); ++inner) {
      const Index row = by_rows ? outer : inner;
      const Index column = voxels[by_rows ? inner : outer];
      if (!is_complex) {
        out[row * n + column] = line[inner];
        continue;
      }
      T* block = out + 4 * row * n + 2 * column;
      block[0] = block[2 * n + 1] = line[inner * parts];
      block[2 * n] = parts == 2 ? line[2 * inner + 1] : 0;
      block[1] = -block[2 * n];
    }
  }
}

}  // namespace

template <class T>
std::unique_ptr<BasicOperator<T>> dense_operator(const Device& device, const Matrix& matrix, Shape shape,
                                                 const MatrixOptions& options) {
  Order voxels(matrix.columns);
  for (Index column = 0; column < matrix.columns; ++column)
    voxels[column] = voxel_of(column, shape, options.order);
  const Index parts = options.complex ? 2 : 1;
  const auto entries =
      std::make_shared<const Array<T>>(device, Shape{matrix.rows, parts, parts * matrix.columns});
  stream_in(entries->template as<std::byte>(), [&](Index first, Index count, std::byte* host) {
    convert_rows(matrix, voxels, options.complex, first, count, reinterpret_cast<T*>(host));
  });
  return std::make_unique<DenseOperator<T>>(in_parts(shape, options.complex), parts * matrix.rows,
                                            options.complex, entries, *entries, parts * matrix.columns);
}

template std::unique_ptr<BasicOperator<float>> dense_operator(const Device&, const Matrix&, Shape,
                                                              const MatrixOptions&);
template std::unique_ptr<BasicOperator<double>> dense_operator(const Device&, const Matrix&, Shape,
                                                               const MatrixOptions&);

}  // namespace tomolith
