#pragma once

#include <cstdint>
#include <mutex>

#include "tomolith/io/format.hpp"

/// The HDF5 library, made safe to call. Everything here but `Lock` itself needs a `Lock` held.
namespace tomolith::io::hdf5 {

using Id = std::int64_t;

/// Admits one thread to the library, and keeps its error stack off standard error meanwhile.
class Lock {
 public:
  Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();

 private:
  std::unique_lock<std::recursive_mutex> held_;
  int (*printer_)(Id, void*) = nullptr;
  void* printer_data_ = nullptr;
};

/// Shares an identifier of any kind, which is negative if the call that made it failed.
class Handle {
 public:
  explicit Handle(Id id);

  bool valid() const { return *id_ >= 0; }
  operator Id() const { return *id_; }

 private:
  std::shared_ptr<const Id> id_;
};

/// The innermost reason for the failure of the last call.
std::string last_error();
/// The path of the file that holds `object`.
Path file_of(Id object);

Handle open_for_reading(const Path& path);
/// Whether a link has this name, even one that dangles.
bool has_link(Id file, const std::string& name);
/// Throws with where the link leads, if it dangles.
Handle open_dataset(Id file, const std::string& name);

std::vector<Index> extents_of(Id dataset);
bool is_numeric(Id dataset);
/// The values of a small dataset. Empty if there is none of that name that holds numbers.
std::vector<double> read_numbers(Id file, const std::string& name);
/// Empty if the object has no such attribute of that type.
std::vector<double> number_attribute(Id object, const char* name);
std::vector<std::string> text_attribute(Id object, const char* name);
/// The type of UTF-8 strings of any length, which h5py reads as `str`.
Handle text_type();
Id native_type(DataType type);

/// The shape and type of a dataset of 2 or 3 dimensions. Throws if any of its samples are out of reach.
Header describe_dataset(const Handle& dataset, const std::string& name);
/// Whether the dataset was created but given no samples.
bool is_unwritten(Id dataset);
SharedReader read_dataset(const Handle& dataset, Header header);

Contents open_exchange(const Path& path, const std::string& dataset);
std::unique_ptr<Writer> create_exchange(const Path& path, const StackInfo& info,
                                        const WriterOptions& options);

}  // namespace tomolith::io::hdf5
