#pragma once

#include "tomolith/io/format.hpp"

namespace tomolith::io {

/// The frames that follow one another in a file from the byte `start`. Throws unless it holds them all.
SharedReader read_plain(Header header, const Path& path, Index start, bool big_endian);

/// Whether a file of this name could be bare samples: it has the extension of no other format.
bool could_be_raw(const Path& path);
/// Throws unless the file has exactly the size that `raw` gives it.
Contents open_raw(const Path& path, const RawOptions& raw);

/// The other file of an output that is a pair of .mhd and .raw. Empty for any other name.
Path companion_of(Path output);

}  // namespace tomolith::io
