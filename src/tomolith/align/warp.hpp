#pragma once

#include "tomolith/align/arap.hpp"

namespace tomolith {

struct WarpOptions : ArapOptions {
  Index spacing = 1;
  bool invert_mask = false;
  double fill = 0;

  void declare(Options& options);
};

/// What deforms images of one size. Each list or span is for all of them, or holds one part for each.
struct WarpControls {
  Index rows = 0;
  Index columns = 0;
  std::vector<std::vector<Pin>> pins;
  std::span<const std::uint8_t> mask;  ///< Of the pixels. Empty for all.
  std::span<const float> rest;         ///< Of the mesh's nodes, as in `ArapMeshes`.
  std::span<const float> start;
};

/// The nodes, `spacing` apart, that reach over so many pixels.
constexpr Index mesh_nodes(Index pixels, Index spacing) { return divide_up(pixels - 1, spacing) + 1; }

/// How a pixel's values lie in memory.
struct Channels {
  Index count = 1;
  /// Images are `(image, row, column * channel)`. Otherwise they are `(image * channel, row, column)`.
  bool interleaved = false;
};

/// As-rigid-as-possible warps of images: solved once, and then drawn any number of times.
class Warp {
 public:
  Warp(const Device& device, WarpControls controls, const WarpOptions& options = {},
       Monitor& monitor = Monitor::silent());

  const ArapResult& meshes() const { return meshes_; }

  /// Draws each square of four pixels as two triangles with blended colours, where the mask has all three
  /// corners, and the fill elsewhere. Either the images or the meshes are one, or they are as many. `out` has
  /// an image for each, and its device does the work.
  void draw(const View<const float>& images, const View<float>& out, Channels channels = {}) const;

 private:
  Shape frame_;
  Index spacing_;
  float fill_;
  std::vector<std::uint8_t> mask_;
  ArapResult meshes_;
};

}  // namespace tomolith
