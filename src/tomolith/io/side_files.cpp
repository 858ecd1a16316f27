#include "tomolith/io/side_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tomolith/core/error.hpp"

namespace tomolith::io {
namespace {

bool is_file(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

/// The first of `names` that exists with `extension` added, in small or capital letters.
Path first_with(const std::vector<Path>& names, std::string_view extension) {
  std::string capitals(extension);
  for (char& letter : capitals) letter = letter >= 'a' ? letter - 'a' + 'A' : letter;
  for (const Path& name : names) {
    for (const std::string_view ending : {extension, std::string_view(capitals)}) {
      if (Path path = Path(name).concat(ending); is_file(path)) return path;
    }
  }
  return {};
}

/// IMOD names a stack whose axis it has turned upright NAME.ali or NAME_ali.mrc.
bool named_aligned(const Path& stack) {
  return extension_of(stack) == ".ali" || lower_case(stack.stem()).ends_with("_ali");
}

/// What the names of a stack's side files start with.
std::vector<Path> names_for(const Path& stack) {
  const std::string name = Path(stack).replace_extension();
  std::vector<Path> names{stack, name};
  for (const std::string_view suffix : {"_ali", "_preali"}) {
    if (name.ends_with(suffix)) names.emplace_back(name.substr(0, name.size() - suffix.size()));
  }
  return names;
}

std::vector<Index> sorted_by(const std::vector<double>& keys) {
  const std::vector<Index> places = places_of(keys);
  std::vector<Index> sorted(keys.size());
  for (Index i = 0; i < std::ssize(keys); ++i) sorted[places[i]] = i;
  return sorted;
}

/// Refined angles differ from the stage's by an offset, and by a little each.
bool fit(const std::vector<double>& refined, std::vector<double> raw) {
  std::ranges::transform(refined, raw, raw.begin(), std::minus());
  return std::ranges::max(raw) - std::ranges::min(raw) < 3 * one_degree;
}

/// For each of `angles`, its place in `listed`: the same list, in any order or with more entries.
std::vector<Index> match(const std::vector<double>& angles, const std::vector<double>& listed) {
  if (angles.size() == listed.size()) {
    if (fit(angles, listed)) return Range{0, std::ssize(listed)}.indices();
    const std::vector<Index> places = taken_at(sorted_by(listed), places_of(angles));
    return fit(angles, taken_at(listed, places)) ? places : std::vector<Index>();
  }
  const std::vector<Index> sorted = sorted_by(listed);
  constexpr double tolerance = 0.1 * one_degree;
  std::vector<Index> places(angles.size());
  auto next = sorted.begin();
  for (const Index view : sorted_by(angles)) {
    next = std::find_if(next, sorted.end(),
                        [&](Index i) { return std::abs(listed[i] - angles[view]) < tolerance; });
    if (next == sorted.end()) return {};
    places[view] = *next++;
  }
  return places;
}

double correlation(std::vector<double> a, std::vector<double> b) {
  for (std::vector<double>* values : {&a, &b}) {
    const double mean = std::accumulate(values->begin(), values->end(), 0.0) / std::ssize(*values);
    for (double& value : *values) value -= mean;
  }
  const auto dot = [](const auto& x, const auto& y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
  };
  return dot(a, b) / std::sqrt(dot(a, a) * dot(b, b));
}

/// Stacks are often sorted by angle while their .mdoc is not. The views' brightness, which it lists, shows
/// that, but not in which direction, since it is much the same on both sides.
void require_unsorted(const Reader& views, const Mdoc& mdoc) {
  const Shape shape = views.info().shape;
  if (std::ssize(mdoc.means) != shape.z || shape.z < 8) return;
  const std::vector<Index> rows = Range{0, shape.y, divide_up(shape.y, 8)}.indices();
  std::vector<float> samples(shape.x);
  std::vector<double> sums(shape.z);
  for (Index view = 0; view < shape.z; ++view) {
    for (const Index row : rows) {
      views.read_float({&view, 1}, {row, row + 1}, {0, shape.x}, samples.data());
      sums[view] = std::accumulate(samples.begin(), samples.end(), sums[view]);
    }
  }
  std::vector<double> sorted = taken_at(mdoc.means, sorted_by(mdoc.angles));
  const double rising = correlation(sums, sorted);
  std::ranges::reverse(sorted);
  if (std::max(rising, correlation(sums, sorted)) > std::max(0.8, correlation(sums, mdoc.means) + 0.3)) {
    throw InputError(
        fmt::format("the views' brightness shows that the stack is sorted by angle, but {} is not; give the "
                    "stack's angles with --angles, or as a .rawtlt beside it",
                    mdoc.name.string()));
  }
}

/// By how much images of `size` were binned to give `shape`. Nothing if they were cropped.
std::optional<double> binning_of(std::array<double, 2> size, Shape shape) {
  const double ratio = size[0] / shape.x;
  const double factor = ratio < 1 ? 1 / std::round(1 / ratio) : std::round(ratio);
  const bool fits = std::abs(size[0] / factor - shape.x) <= 2 && std::abs(size[1] / factor - shape.y) <= 2;
  return fits ? std::optional(factor) : std::nullopt;
}

/// The stack's own pixel size comes first, since programs that bin it leave the .mdoc as it was.
bool takes_pixel_size(const Mdoc& mdoc, std::optional<double> binning, Scan& scan) {
  std::optional<double>& own = scan.metadata.pixel_size;
  if (!mdoc.pixel_size || (own && !binning)) return false;
  if (!binning) {
    scan.notes.push_back(
        fmt::format("{} is for images of another size, so its PixelSpacing is not used", mdoc.name.string()));
    return false;
  }
  const double pixel = *mdoc.pixel_size * *binning;
  if (own && std::abs(*own / pixel - 1) > 0.01) {
    scan.notes.push_back(fmt::format("the stack has pixels of {}, but {} makes them {}", format_length(*own),
                                     mdoc.name.string(), format_length(pixel)));
  }
  if (own) return false;
  own = pixel;
  return true;
}

}  // namespace

SideFiles::SideFiles(const Path& stack, const Contents& contents, const ScanOptions& options)
    : contents_(contents),
      own_angles_(contents.stack->info().metadata.angles),
      recorded_(!contents.from_microscope &&
                std::ranges::any_of(own_angles_, [](double angle) { return angle != 0; })),
      aligned_(named_aligned(unpacked_name(stack))),
      mdoc_gives_angles_(is_mdoc(options.angles)) {
  if (mdoc_gives_angles_ && !options.mdoc.empty() && options.mdoc != options.angles)
    throw InputError(
        fmt::format("{} and {} both describe the stack; give one of them", options.angles, options.mdoc));
  if (!std::ranges::all_of(own_angles_, [](double angle) { return std::isfinite(angle); }))
    own_angles_.clear();
  mdoc_named_ = mdoc_gives_angles_ || !options.mdoc.empty();
  if (mdoc_named_) {
    evidence_ = mdoc_gives_angles_ ? options.angles : options.mdoc;
    if (const std::string& objection = mdoc_.emplace(evidence_).objection; !objection.empty())
      throw InputError(fmt::format("{} {}; give the .mdoc of a tilt series", evidence_, objection));
  } else if (is_tilt_list(options.angles)) {
    evidence_ = options.angles;
  }
  const Metadata& metadata = contents.stack->info().metadata;
  const std::string extension = extension_of(unpacked_name(stack));
  const bool tomogram =
      extension == ".rec" || extension == ".map" || (is_volume(metadata) && !metadata.settings.empty());
  const bool angles_given =
      options.arc || !options.angle_list.empty() || (!options.angles.empty() && !mdoc_gives_angles_);
  if (is_file(stack) && !tomogram) look_beside(unpacked_name(stack), !angles_given);
  if (evidence_.empty() && contents.from_microscope) evidence_ = "the extended header";
}

void SideFiles::look_beside(const Path& stack, bool wants_angles) {
  const std::vector<Path> names = names_for(stack);
  if (const Path path = first_with(names, ".mdoc"); !mdoc_ && !path.empty()) {
    if (const std::string& objection = mdoc_.emplace(path).objection; !objection.empty()) {
      notes_.push_back(fmt::format("{} is left out: it {}", path.string(), objection));
      mdoc_.reset();
    }
  }
  const Path refined = first_with(names, ".tlt");
  const Path raw = first_with(names, ".rawtlt");
  const Path& list = refined.empty() ? raw : refined;
  if (wants_angles && !recorded_) {
    if (!refined.empty()) refined_ = read_angles(refined);
    if (!raw.empty()) raw_ = read_angles(raw);
  } else if (wants_angles && !list.empty()) {
    notes_.push_back(
        fmt::format("the file's own angles come before {}; --angles takes those", list.string()));
  }
  if (!evidence_.empty()) return;
  evidence_ = mdoc_ ? mdoc_->name : list;
  // Other programs give a tomogram the name of its tilt series.
  const StackInfo& info = contents_.stack->info();
  if (wants_angles && is_volume(info.metadata) && views() > 0 && info.shape.z > 2 * views()) {
    notes_.push_back(fmt::format("{} is left out: it has {} views, and this has {} slices",
                                 std::exchange(evidence_, ""), views(), info.shape.z));
    mdoc_.reset();
    refined_ = raw_ = std::nullopt;
  }
}

Index SideFiles::views() const {
  if (refined_ || raw_) return std::ssize((refined_ ? refined_ : raw_)->values);
  return mdoc_ && own_angles_.empty() ? std::ssize(mdoc_->angles) : 0;
}

std::vector<Index> SideFiles::sections_for(const std::vector<double>& angles, Index views) const {
  // The stage's own angles come first, since they have no offset.
  for (const auto& known : {own_angles_, raw_ ? raw_->radians() : std::vector<double>(), angles}) {
    if (std::ssize(known) != views) continue;
    if (std::vector<Index> sections = match(known, mdoc_->angles); !sections.empty()) return sections;
  }
  return {};
}

std::optional<StoredAngles> SideFiles::angles(Scan& scan) const {
  if (!mdoc_gives_angles_ && (refined_ || raw_)) return refined_ ? refined_ : raw_;
  if (!mdoc_ || (!mdoc_gives_angles_ && !own_angles_.empty())) return std::nullopt;
  StoredAngles stored{mdoc_->angles, "radians", mdoc_->name, true};
  const Index views = scan.projections->info().shape.z;
  const std::vector<Index> sections =
      sections_for(refined_ ? refined_->radians() : std::vector<double>(), views);
  if (!sections.empty()) {
    stored.values = taken_at(stored.values, sections);
  } else if (!std::ranges::is_sorted(stored.values) &&
             !std::ranges::is_sorted(stored.values, std::greater())) {
    require_unsorted(*scan.projections, *mdoc_);
    scan.notes.push_back(
        fmt::format("the views are taken to be in the order of {}, which is not by angle", stored.source));
  }
  return stored;
}

void SideFiles::use_mdoc(Scan& scan, std::map<std::string, std::string>& sources) const {
  const Mdoc& mdoc = *mdoc_;
  Metadata& metadata = scan.metadata;
  const Shape shape = scan.projections->info().shape;
  const std::vector<Index> sections = sections_for(metadata.angles, shape.z);
  if (sections.empty()) {
    const std::string cause = fmt::format("the {} angles in {} do not fit those of the {} views",
                                          mdoc.angles.size(), mdoc.name.string(), shape.z);
    if (mdoc_named_) throw InputError(cause + "; give the stack's own .mdoc");
    scan.notes.push_back(cause +
                         (recorded_ ? ", so it is left out" : ", so its order and doses are left out"));
    if (recorded_) return;
  }
  // One that was only found adds to what the stack records, and replaces nothing of that.
  const auto take = [&](auto& field, const auto& listed, const char* what) {
    if (sections.empty() || listed.empty() || (recorded_ && !mdoc_named_ && !field.empty())) return;
    field = taken_at(listed, sections);
    sources[what] = mdoc.name;
  };
  take(metadata.acquisition_order, mdoc.acquisition_order, "acquisition order");
  take(metadata.prior_doses, mdoc.prior_doses, "prior doses");

  const auto size =
      mdoc.image_size.value_or(std::array{static_cast<double>(shape.x), static_cast<double>(shape.y)});
  const auto upright = binning_of(size, shape);
  const auto turned = binning_of({size[1], size[0]}, shape);
  if (takes_pixel_size(mdoc, upright ? upright : turned, scan)) sources["pixel size"] = mdoc.name;
  if (aligned_ || (metadata.axis_angle && !mdoc_named_)) return;
  if (turned && !upright) {
    scan.notes.push_back(fmt::format(
        "the views are turned against those of {}, so its axis angle is not used", mdoc.name.string()));
    return;
  }
  scan.notes.insert(scan.notes.end(), mdoc.notes.begin(), mdoc.notes.end());
  if (!mdoc.axis_angle) return;
  metadata.axis_angle = contents_.axis_in_file_order(*mdoc.axis_angle);
  sources["axis angle"] = mdoc.name;
}

void SideFiles::complete(Scan& scan, std::map<std::string, std::string>& sources) const {
  scan.notes.insert(scan.notes.end(), notes_.begin(), notes_.end());
  if (mdoc_) use_mdoc(scan, sources);
  // It inherits the raw stack's titles. Only an angle of our own record, which has no source, is its own.
  if (aligned_ && (scan.metadata.axis_angle ? sources.contains("axis angle") : !evidence_.empty())) {
    scan.metadata.axis_angle = 0;
    sources["axis angle"] = "the name of an aligned stack";
  }
}

Path stack_of(const Path& mdoc) {
  Path name = Path(mdoc).replace_extension();
  const std::string listed = Mdoc(mdoc).image_file;
  // Its own name comes first, since files are renamed in pairs.
  if (is_file(name)) return name;
  for (const char* extension : {".mrc", ".st", ".mrcs", ".gz", ".bz2"}) {
    if (Path path = first_with({name}, extension); !path.empty()) return path;
  }
  if (Path path = mdoc.parent_path() / listed; is_file(path)) return path;
  throw FileError(fmt::format("the stack of {} is not beside it{}; name the stack, and give this with --mdoc",
                              mdoc.string(), listed.empty() ? "" : " as " + listed));
}

}  // namespace tomolith::io
