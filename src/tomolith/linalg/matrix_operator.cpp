#include "tomolith/linalg/matrix_operator.hpp"

#include <fmt/format.h>

#include "tomolith/core/error.hpp"
#include "tomolith/linalg/dense_operator.hpp"
#include "tomolith/linalg/sparse_operator.hpp"

namespace tomolith {

template <class T>
std::unique_ptr<BasicOperator<T>> matrix_operator(const Device& device, const Matrix& matrix, Shape shape,
                                                  const MatrixOptions& options) {
  validate(matrix, data_type_of<T>(),
           [&](Index count, const auto& body) { device.parallel_for(count, body); });
  const double voxels = 1.0 * shape.z * shape.y * shape.x;
  if (std::min({shape.z, shape.y, shape.x}) < 1 || voxels != matrix.columns) {
    throw InputError(fmt::format("the matrix is {} x {}, but a volume of {} needs {:.0f} columns",
                                 matrix.rows, matrix.columns, to_string(shape), voxels));
  }
  MatrixOptions chosen = options;
  chosen.complex = options.complex || matrix.values.is_complex;
  if (matrix.is_dense()) return dense_operator<T>(device, matrix, shape, chosen);
  return sparse_operator(device, to_rows<T>(Device::cpu(device.threads()), matrix, shape, chosen),
                         in_parts(shape, chosen.complex), chosen.complex, chosen.compact);
}

template std::unique_ptr<BasicOperator<float>> matrix_operator(const Device&, const Matrix&, Shape,
                                                               const MatrixOptions&);
template std::unique_ptr<BasicOperator<double>> matrix_operator(const Device&, const Matrix&, Shape,
                                                                const MatrixOptions&);

}  // namespace tomolith
