#pragma once

#include "tomolith/core/options.hpp"
#include "tomolith/io/scan.hpp"

namespace tomolith {

/// The part of a scan to use, in the raw detector's pixels.
struct SelectionOptions {
  std::optional<Range> views;
  std::vector<Range> exclude_views;
  std::optional<Range> rows;
  std::optional<Range> columns;
  Index bin = 1;

  void declare(Options& options);
};

/// Those options, checked against a stack.
struct Selection {
  Selection(const SelectionOptions& options, Shape stack);

  /// After binning.
  Shape shape() const { return {std::ssize(views), rows.size() / row_bin, columns.size() / column_bin}; }
  /// The raw rows of some binned ones.
  Range raw_rows(Range binned) const {
    return {rows.begin + binned.begin * row_bin, rows.begin + binned.end * row_bin};
  }
  std::vector<double> take(const std::vector<double>& per_view) const;

  std::vector<Index> views;
  Range rows;
  Range columns;
  Index row_bin;  ///< Fewer rows than `bin` become one.
  Index column_bin;
};

}  // namespace tomolith
