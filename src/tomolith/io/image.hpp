#pragma once

// Images with their colours. Stacks, whose frames are grey, are in stack.hpp.

#include "tomolith/io/stack.hpp"

namespace tomolith {

struct Image {
  /// `(channel, row, column)`. One channel is grey and three are red, green and blue. Two or four end with
  /// the opacity.
  Shape shape;
  DataType type = DataType::uint8;  ///< Of the samples in the file.
  std::vector<float> samples;       ///< As stored: from 0 to 255 for uint8.
};

/// Reads a PNG or TIFF with its channels, or any other stack of one frame as grey. `dataset` is a path inside
/// HDF5.
Image read_image(const std::filesystem::path& path, const std::string& dataset = "");

/// Images of one size, in grey or in colour.
struct Images {
  /// A frame for each image, with colours as `to_grey` gives them.
  std::shared_ptr<const Reader> grey;
  /// For each frame, a reader whose frames are its channels. Empty for a plain stack.
  std::vector<std::shared_ptr<const Reader>> channels;

  Image read(Index frame) const;
};

/// Opens whatever `open_stack` does, and also where the files are colour PNGs or TIFFs.
Images open_images(const std::filesystem::path& path, const std::string& dataset = "");

/// `0.2989 R + 0.5870 G + 0.1140 B` in float32, unrounded. The opacity is ignored.
Image to_grey(Image image);

/// Writes the samples as `image.type`; for an integer type they are rounded and clipped, and NaN is 0. A PNG
/// takes any channels of uint8 or uint16, and the other formats one channel. The file appears only when it is
/// whole.
void write_image(const std::filesystem::path& path, const Image& image, bool overwrite);

}  // namespace tomolith
