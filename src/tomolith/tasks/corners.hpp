#pragma once

#include "tomolith/align/corners.hpp"
#include "tomolith/io/image.hpp"
#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/stream.hpp"

namespace tomolith {

/// The shape is that of the images.
struct CornerReport : Report {
  std::vector<std::vector<Corner>> frames;
};

/// The corners of each frame of a stack of any length, on a device that `resources` opened.
CornerReport find_corners(const std::shared_ptr<const Reader>& images, const CornerOptions& options,
                          const Device& device, const ResourceOptions& resources = {},
                          Monitor& monitor = Monitor::silent());

/// The same, and writes a .csv or a .png with the corners drawn unless the path is empty.
CornerReport find_corners(const Images& images, const CornerOptions& options,
                          const ResourceOptions& resources, const OutputOptions& output,
                          Monitor& monitor = Monitor::silent());

/// A header and a line of x, y and score for each corner. Where there are several frames, the frame comes
/// first.
std::string to_csv(std::span<const std::vector<Corner>> frames);

}  // namespace tomolith
