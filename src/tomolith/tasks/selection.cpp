#include "tomolith/tasks/selection.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/error.hpp"

namespace tomolith {

void SelectionOptions::declare(Options& options) {
  options.group("Selection");
  options.add("views", views, codec::stepped_range(), "The views to use; A:B excludes B");
  options.add("exclude-views", exclude_views, codec::ranges(), "Views to leave out");
  options.add("rows", rows, codec::range(), "The detector rows to use");
  options.add("columns", columns, codec::range(), "The detector columns to use");
  options.add("bin", bin, codec::integer(1, 1024), "Average N x N pixels");
}

Selection::Selection(const SelectionOptions& options, Shape stack)
    : views(validated(options).views.value_or(Range{}).within(stack.z, "views").indices()),
      rows(options.rows.value_or(Range{}).within(stack.y, "rows")),
      columns(options.columns.value_or(Range{}).within(stack.x, "columns")),
      row_bin(std::min(options.bin, rows.size())),
      column_bin(options.bin) {
  std::vector<bool> excluded(stack.z);
  for (const Range& range : options.exclude_views) {
    for (const Index view : range.within(stack.z, "views").indices()) excluded[view] = true;
  }
  std::erase_if(views, [&](Index view) { return excluded[view]; });
  if (views.empty()) throw InputError("--exclude-views leaves no view; exclude fewer");
  if (column_bin > columns.size())
    throw InputError(fmt::format("--bin {} is more than the {} columns", column_bin, columns.size()));
}

std::vector<double> Selection::take(const std::vector<double>& per_view) const {
  std::vector<double> taken;
  taken.reserve(views.size());
  for (const Index view : views) taken.push_back(per_view.at(view));
  return taken;
}

}  // namespace tomolith
