#pragma once

#include <cstdint>
#include <mutex>

#include "tomolith/io/decoders.hpp"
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
/// "/exchange/data in scan.h5"
std::string place_of(Id object, const std::string& name);

Handle open_for_reading(const Path& path);
/// Whether a link has this name, even one that dangles.
bool has_link(Id file, const std::string& name);
/// Throws with where the link leads, if it dangles.
Handle open_dataset(Id file, const std::string& name);

/// The paths of all links, dangling or not. Of links to other groups, only those at the top are followed.
std::vector<std::string> all_links(Id file);

/// Equal for two names of one object, while that is open.
using Identity = std::array<unsigned long, 3>;
Identity identity_of(Id object);

std::vector<Index> extents_of(Id dataset);
bool is_numeric(Id dataset);
/// The values of a small dataset. Empty if there is none of that name that holds numbers.
std::vector<double> read_numbers(Id file, const std::string& name);
std::vector<std::string> read_texts(Id file, const std::string& name);
/// Empty if the object has no such attribute of that type.
std::vector<double> number_attribute(Id object, const char* name);
std::vector<std::string> text_attribute(Id object, const char* name);
std::string first_text(Id object, const char* attribute);
/// The type of UTF-8 strings of any length, which h5py reads as `str`.
Handle text_type();
Id native_type(DataType type);

/// The decoder of each of a dataset's filters, or null for one that only the library has. Throws if the
/// library could not apply them all.
std::vector<decoders::Decoder> require_filters(Id dataset, const std::string& name);

/// Throws unless all the files and filters that a dataset needs are there, since the library would read a
/// missing source as zeros. Returns how many samples of a virtual dataset have no source at all.
Index require_sources(Id dataset, const std::string& name);
/// A virtual dataset as its sources' frames, which many threads can read. Null unless each of its frames is a
/// whole one of a source.
SharedReader read_sources(Id dataset, const Header& header);
/// Whether it is virtual, and a source has filters.
bool has_filtered_source(Id dataset);

/// Whether it has numbers on up to three axes, not counting further ones of length 1.
bool is_stack(Id dataset);
/// The shape and type of such a dataset. Throws if any of its samples are out of reach.
Header describe_dataset(const Handle& dataset, const std::string& name);
/// Whether the dataset was created but given no samples.
bool is_unwritten(Id dataset);
SharedReader read_dataset(const Handle& handle, Header header);

/// The name of the dataset that `asked` means, or without it that of the scan. Throws with the choices.
std::string choose_dataset(Id file, const std::string& asked, std::vector<std::string>& notes);

/// A stack in a file, while what lies beside it is being read.
struct Found {
  Handle file;
  Handle data;
  std::string name;
  Header header;
  Contents contents;

  /// Unless it is known, fills `value` from the first of `fields` that an instrument has filled in, as the
  /// source of `what`. Numbers without a unit are in `default_unit`, if there is one.
  void read_length(std::optional<double>& value, const char* what, const std::vector<std::string>& fields,
                   double longest, const char* default_unit = "");
  void read_energy(const std::vector<std::string>& fields);
  /// The numbers of a list. If they cannot be read there are none, and a note says why.
  std::vector<double> read_list(const std::string& field);
  /// Takes `values`, from `field`, as the angles.
  void use_angles(std::vector<double> values, const std::string& field);
};

/// In millimetres. Files that hold micrometres without saying so are common.
inline constexpr double largest_pixel = 5;

/// Reads the fields of NeXus. Returns the `image_key` of each frame, or nothing if all are views. `was_named`
/// lets a key of the wrong length pass.
std::vector<Index> read_nexus(Found& found, bool was_named);
/// Makes the stack, the flats and the darks of `found` from `all` the frames.
void sort_frames(const SharedReader& all, const std::vector<Index>& keys, Found& found);

Contents open_exchange(const Path& path, const std::string& dataset);
std::unique_ptr<Writer> create_exchange(const Path& path, const StackInfo& info,
                                        const WriterOptions& options);

}  // namespace tomolith::io::hdf5
