#pragma once

#include "tomolith/io/format.hpp"
#include "tomolith/io/mdoc.hpp"
#include "tomolith/io/scan.hpp"

namespace tomolith::io {

/// The .mdoc, .tlt and .rawtlt of a tilt series, found beside its stack or named by the options.
class SideFiles {
 public:
  /// `stack` is empty for one in memory. `contents` must outlive this.
  SideFiles(const Path& stack, const Contents& contents, const ScanOptions& options);

  /// How many views they speak of, or 0.
  Index views() const;
  /// What shows this to be a tilt series, or nothing.
  const std::string& evidence() const { return evidence_; }
  /// Their angles, where those come before the stack's own.
  std::optional<StoredAngles> angles(Scan& scan) const;
  /// Adds the rest of what they say to a scan that has its angles. `sources` gets where each came from.
  void complete(Scan& scan, std::map<std::string, std::string>& sources) const;

 private:
  void look_beside(const Path& stack, bool wants_angles);
  /// For each view, its section of the .mdoc. Empty if the angles do not tell.
  std::vector<Index> sections_for(const std::vector<double>& angles, Index views) const;
  void use_mdoc(Scan& scan, std::map<std::string, std::string>& sources) const;

  const Contents& contents_;
  std::vector<double> own_angles_;
  bool recorded_;  ///< Its own angles were put there on purpose, and not by the microscope.
  bool aligned_;
  bool mdoc_named_ = false;
  bool mdoc_gives_angles_;
  std::optional<Mdoc> mdoc_;
  std::optional<StoredAngles> refined_;
  std::optional<StoredAngles> raw_;
  std::string evidence_;
  std::vector<std::string> notes_;
};

inline bool is_mdoc(const Path& path) { return extension_of(path) == ".mdoc"; }

/// The stack that an .mdoc describes.
Path stack_of(const Path& mdoc);

}  // namespace tomolith::io
