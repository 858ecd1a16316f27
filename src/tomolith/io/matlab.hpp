#pragma once

#include <matio.h>

#include <memory>

#include "tomolith/io/hdf5.hpp"
#include "tomolith/io/variable.hpp"

namespace tomolith::io {

/// An open .mat file. It holds the HDF5 lock, which version 7.3 needs.
class MatlabFile {
 public:
  using Stored = std::shared_ptr<matvar_t>;

  explicit MatlabFile(const Path& path);

  /// Of all variables, without their values.
  std::vector<Stored> headers() const;
  Stored read(const std::string& name) const;
  /// The numbers of the dense array `part`, which is `whole` or a field in it. The first axis runs fastest.
  Numbers dense_values(const Stored& whole, const matvar_t& part) const;

 private:
  File plain_;
  hdf5::Lock lock_;
  std::unique_ptr<mat_t, int (*)(mat_t*)> file_{nullptr, Mat_Close};
};

}  // namespace tomolith::io
