#pragma once

#include "tomolith/tasks/image_batches.hpp"

namespace tomolith {

struct CorrelateOptions {
  std::string dataset;
  std::string reference_dataset;
  bool volumes = false;
  std::string mask;
  bool invert_mask = false;
  bool no_normalize = false;
  std::optional<DataType> dtype;
  std::optional<Index> best;
  bool align = false;
  AlignImagesOptions alignment;
  std::string aligned_stack;
  std::string average;
  ResourceOptions resources;

  void declare(Options& options);
};

struct CorrelateReport {
  std::string device;
  Index images = 0;
  Index references = 0;
  DataType type = DataType::float32;  ///< What was computed in.
  std::vector<double> scores;         ///< (image, reference), or (image, rank) beside `indices`.
  std::vector<std::int32_t> indices;  ///< Of the best references, if those were asked for.
  std::vector<Match> matches;         ///< If the images were aligned.

  Index columns() const { return std::ssize(scores) / images; }
  /// A header and a line for each image. Angles are in degrees.
  std::string csv() const;
};

/// Scores or aligns the images in one file against the references in another. An output, if there is one,
/// gets the report's table.
CorrelateReport correlate(const std::filesystem::path& reference, const std::filesystem::path& stack,
                          const CorrelateOptions& options, const OutputOptions& output = {},
                          Monitor& monitor = Monitor::silent());

}  // namespace tomolith
