#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

namespace tomolith::io {

/// An HTML page that needs no other file and runs no script. All that it is given stays text.
class Page {
 public:
  explicit Page(std::string_view title);

  void heading(std::string_view text);
  void paragraph(std::string_view text);
  void list(std::span<const std::string> items, bool are_warnings = false);
  void table(std::span<const std::pair<std::string, std::string>> rows);
  /// Figures that follow each other stand side by side. `png` is the bytes of the file.
  void figure(std::string_view png, std::string_view caption);

  std::string html() const { return html_ + "</body>\n</html>\n"; }

 private:
  std::string html_;
};

}  // namespace tomolith::io
