#pragma once

#include "tomolith/linalg/matrix_operator.hpp"
#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/solver_files.hpp"
#include "tomolith/tasks/stream.hpp"

namespace tomolith {

/// What `solve` and `ultrasound` have in common.
struct SystemOptions {
  std::optional<Shape> shape;
  Method method = Method::tval3;
  SolverOptions solver;
  SolverFiles files;
  std::string weights;
  ResourceOptions resources;

  void declare(Options& options);
  /// Throws without a shape, or for an option that the method would ignore.
  Shape checked_shape() const;
  /// A matrix and its vectors must lie on the device whole. Throws unless they fit the budget.
  void require_room(const Device& device, Index rows, Index entries, Index number_bytes) const;
};

struct ColumnOptions {
  ColumnOrder order = ColumnOrder::c;

  void declare(Options& options);
};

struct SolveOptions : SystemOptions, ColumnOptions {
  std::string dataset;
  std::string data_dataset;
  DataType dtype = DataType::float32;

  void declare(Options& options);
};

struct SolveReport : Report {
  Summary solver;
};

/// Solves a matrix in one file for the data in another, and writes the volume.
SolveReport solve(const std::filesystem::path& matrix, const std::filesystem::path& data,
                  const SolveOptions& options, const OutputOptions& output,
                  Monitor& monitor = Monitor::silent());

/// Runs the method on `data`, with the start, weights and other files of `options`. Returns `x`, and fills in
/// `report`.
template <class T>
Vector<T> solve_system(const BasicOperator<T>& a, const std::vector<T>& data, const SystemOptions& options,
                       SolveReport& report, Monitor& monitor);

}  // namespace tomolith
