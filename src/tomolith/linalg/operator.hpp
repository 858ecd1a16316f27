#pragma once

#include <memory>
#include <vector>

#include "tomolith/linalg/vector.hpp"

namespace tomolith {

/// A linear map between vectors on one device. One thread at a time may use it.
class Operator {
 public:
  /// The rows that make some frames of the range.
  struct Subset {
    std::shared_ptr<const Operator> rows;
    std::vector<Index> frames;
  };

  Operator(Device device, Shape domain, Shape range)
      : device_(std::move(device)), domain_(domain), range_(range) {}
  virtual ~Operator() = default;

  const Device& device() const { return device_; }
  Shape domain() const { return domain_; }
  Shape range() const { return range_; }

  /// `y = A x`
  void apply(const Vector<const float>& x, const Vector<float>& y) const;
  /// `x = A^T y`
  void adjoint(const Vector<const float>& y, const Vector<float>& x) const;

  /// `A 1` and `A^T 1`. An axis along which the sums do not change may have length 1.
  virtual Vector<float> row_sums() const;
  virtual Vector<float> column_sums() const;

  /// Deals the frames into `count` subsets, in the order in which a solver converges soonest.
  virtual std::vector<Subset> split(Index count) const = 0;

 private:
  virtual void multiply(const Vector<const float>& x, const Vector<float>& y) const = 0;
  virtual void multiply_adjoint(const Vector<const float>& y, const Vector<float>& x) const = 0;

  Device device_;
  Shape domain_;
  Shape range_;
};

}  // namespace tomolith
