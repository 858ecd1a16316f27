#pragma once

#include "tomolith/io/axes.hpp"
#include "tomolith/io/decoders.hpp"
#include "tomolith/io/format.hpp"

/// Zarr 2 and 3 (zarr-specs.readthedocs.io), and OME-Zarr (ngff.openmicroscopy.org), in a folder.
namespace tomolith::io::zarr {

/// What the metadata says of an array. Each list has an entry for each axis, of which there are at least two.
struct Array {
  Path folder;
  int version = 2;
  DataType type = DataType::uint8;
  bool has_halves = false;  ///< The last of `steps` makes float32 of them.
  bool big_endian = false;
  std::vector<Axis> axes;
  std::vector<Index> chunk;
  std::vector<Index> shard;    ///< What one file holds: several chunks, or the same as `chunk`.
  std::vector<Index> strides;  ///< Within a decoded chunk, in samples.
  std::vector<decoders::Decoder> steps;
  /// Set if a file holds an index of its chunks.
  struct ShardIndex {
    bool comes_first = false;
    bool has_checksum = false;
  };
  std::optional<ShardIndex> index;
  std::string key_prefix;
  std::string key_separator;
  std::array<std::byte, 8> fill{};
  std::vector<std::optional<double>> spacing;  ///< In millimetres.
  std::optional<Metadata> record;              ///< If we wrote it.
};

/// Whether a folder is an array or a group.
bool is_store(const Path& folder);
/// The array at `inner`, or the only one below it. Of several resolutions that is the finest.
Array find_array(const Path& store, const std::string& inner);

Contents open(const Path& path, const std::string& dataset);
std::unique_ptr<Writer> create(const Path& path, const StackInfo& info, const WriterOptions& options);

}  // namespace tomolith::io::zarr
