#include "tomolith/io/scan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/io/raw.hpp"
#include "tomolith/io/scan_setup.hpp"
#include "tomolith/io/series.hpp"
#include "tomolith/io/side_files.hpp"

namespace tomolith {
namespace {

using io::Role;

/// What `--flats` or `--darks` names.
struct Reference {
  Reference(const ScanOptions& options, Role its_role)
      : role(its_role),
        frames_in_hand(role == Role::flats ? options.flat_frames : options.dark_frames),
        raw(options.raw) {
    if (raw.shape) raw.shape->z = 1;
    const std::string& name = role == Role::flats ? options.flats : options.darks;
    if (frames_in_hand) selection.name = "the array";
    if (name.empty()) return;
    // "flats.h5:/entry/data" is a dataset in a file.
    std::error_code ignored;
    const auto colon = std::filesystem::exists(name, ignored) ? std::string::npos : name.rfind(":/");
    if (colon != std::string::npos) dataset = name.substr(colon + 1);
    selection = io::select_files(name.substr(0, colon), role);
  }

  bool given() const { return frames_in_hand || !selection.files.empty(); }
  const char* kind() const { return role == Role::flats ? "flats" : "darks"; }
  const std::function<io::SharedReader()>& own(const io::Contents& contents) const {
    return role == Role::flats ? contents.flats : contents.darks;
  }

  /// Another scan lends its own flats or darks. Any other file is taken whole.
  io::SharedReader open() const {
    if (frames_in_hand) return frames_in_hand;
    const io::Contents contents = io::open_selection(selection, dataset, raw);
    if (!dataset.empty() || (!contents.flats && !contents.darks)) return contents.as_stored();
    if (io::SharedReader frames = own(contents) ? own(contents)() : nullptr) return frames;
    throw InputError(
        fmt::format("{0} is a scan without {1}; name the dataset, as in --{1} {0}:/exchange/data",
                    selection.name.string(), kind()));
  }

  Role role;
  io::SharedReader frames_in_hand;
  RawOptions raw;
  io::Selection selection;
  std::string dataset;
};

/// It stops at the first sample that is not, which in real flats is the first it reads.
bool is_all_zero(const Reader& stack) {
  const Shape shape = stack.info().shape;
  const Index band = divide_up(1 << 20, shape.x);
  std::vector<float> samples;
  for (Index frame = 0; frame < shape.z; ++frame) {
    for (Range rows{0, 1}; rows.begin < shape.y; rows = {rows.end, std::min(rows.end + band, shape.y)}) {
      samples.resize(rows.size() * shape.x);
      stack.read_float({&frame, 1}, rows, {0, shape.x}, samples.data());
      if (std::ranges::any_of(samples, [](float sample) { return sample != 0; })) return false;
    }
  }
  return true;
}

io::SharedReader open_reference(const Reference& reference, const io::Contents& contents, Scan& scan) {
  if (!reference.given() && !reference.own(contents)) return nullptr;
  io::SharedReader frames = reference.given() ? reference.open() : reference.own(contents)();
  if (reference.role == Role::flats && (!frames || is_all_zero(*frames))) {
    if (reference.given())
      throw InputError(
          fmt::format("the flats in {} are all zero; give others", reference.selection.name.string()));
    scan.notes.emplace_back("the file's flats are all zero or empty, and count as absent");
    return nullptr;
  }
  if (!frames) return nullptr;
  if (contents.has_reversed_rows && !reference.frames_in_hand)
    frames = io::reverse_rows(frames, {frames->info(), frames->description(), frames->notes()});
  const std::string source =
      reference.given() ? fmt::format("{} ({})", reference.selection.name.string(), frames->description())
                        : frames->description();
  const Shape wanted = scan.projections->info().shape;
  const Shape found = frames->info().shape;
  // Beside a sinogram, an image is `(frame, column)`.
  if (wanted.y == 1 && found.z == 1 && found.y > 1) frames = io::swap_frames_and_rows(frames);
  if (frames->info().shape.y != wanted.y || found.x != wanted.x) {
    throw InputError(fmt::format(
        "the {0} in {1} are {2} x {3}, but the projections are {4} x {5}; give --{0} of that size",
        reference.kind(), source, found.y, found.x, wanted.y, wanted.x));
  }
  scan.sources.emplace_back(reference.kind(), source);
  for (const std::string& note : frames->notes())
    scan.notes.push_back(fmt::format("{}: {}", reference.kind(), note));
  return frames;
}

/// Lists often give the flats and darks at either end of a scan the angle at which it starts or ends.
std::string surplus_hint(const std::vector<double>& angles, Index views) {
  const auto differ = [](double a, double b) { return std::abs(a - b) > 2e-5; };
  const Index first = std::adjacent_find(angles.begin(), angles.end(), differ) - angles.begin();
  const Index end = angles.rend() - std::adjacent_find(angles.rbegin(), angles.rend(), differ);
  if (end - first != views) return "";
  return fmt::format(
      " (it repeats its ends, as for flats and darks; entries {} to {}, counted from 1, would fit)",
      first + 1, end);
}

const char* remedy_for(bool from_option) {
  return from_option ? "correct the list" : "give --angles or --arc";
}

void require_believable(const io::StoredAngles& stored, bool from_option) {
  const std::vector<double>& angles = stored.values;
  if (const auto bad = std::ranges::find_if(angles, [](double angle) { return !std::isfinite(angle); });
      bad != angles.end()) {
    throw InputError(fmt::format("the angle of view {} in {} is {}; {}", bad - angles.begin(), stored.source,
                                 std::isnan(*bad) ? "NaN" : "infinite", remedy_for(from_option)));
  }
  if (const std::string doubt = stored.doubt(); !doubt.empty()) {
    throw InputError(fmt::format(
        "cannot trust {}: {}; {}", stored.source, doubt,
        from_option
            ? "give degrees, or state the unit in a text file's first line, '# radians' or '# degrees'"
            : "correct its 'units' attribute, or give --angles or --arc"));
  }
}

void use_angles(const io::StoredAngles& stored, bool from_option, Scan& scan) {
  const std::vector<double> angles = stored.radians();
  const Index views = scan.projections->info().shape.z;
  if (!from_option && views > 1 && std::ranges::count(angles, 0.0) == std::ssize(angles)) {
    scan.notes.push_back(fmt::format("the angles in {} are all zero, and count as absent", stored.source));
    return;
  }
  if (std::ssize(angles) != views) {
    throw InputError(fmt::format("{} has {} angles, but there are {} views{}; {}", stored.source,
                                 angles.size(), views, surplus_hint(angles, views), remedy_for(from_option)));
  }
  require_believable(stored, from_option);
  if (from_option && !stored.trusted && stored.in_radians())
    scan.notes.push_back(fmt::format("{} is in radians, as it says", stored.source));
  scan.metadata.angles = angles;
  scan.sources.emplace_back("angles", stored.source);
}

void spread_angles(double arc, bool endpoint, Scan& scan) {
  const Index views = scan.projections->info().shape.z;
  const auto steps = static_cast<double>(std::max<Index>(endpoint ? views - 1 : views, 1));
  for (Index view = 0; view < views; ++view)
    scan.metadata.angles.push_back(arc * static_cast<double>(view) / steps);
  scan.sources.emplace_back(
      "angles", fmt::format("--arc {}{}", codec::degrees().format(arc), endpoint ? " --endpoint" : ""));
}

void settle_angles(const ScanOptions& options, const std::optional<io::StoredAngles>& listed,
                   const io::Contents& contents, const io::SideFiles& beside, Scan& scan) {
  std::vector<double> recorded = std::exchange(scan.metadata.angles, {});
  if (listed) {
    use_angles(*listed, true, scan);
  } else if (options.arc) {
    spread_angles(*options.arc, options.endpoint, scan);
  } else if (const auto found = beside.angles(scan)) {
    use_angles(*found, false, scan);
  } else if (contents.angles) {
    use_angles(*contents.angles, false, scan);
  } else if (!recorded.empty()) {
    use_angles({std::move(recorded), "radians", "the file's metadata", true}, false, scan);
  }
}

void settle_the_rest(const ScanOptions& options, const io::Contents& contents, const io::SideFiles& beside,
                     Scan& scan) {
  Metadata& metadata = scan.metadata;
  std::map<std::string, std::string> sources = contents.sources;
  const auto source_of = [&](const char* field) {
    return sources.contains(field) ? sources.at(field) : "the file's metadata";
  };
  if (contents.cell_width && !metadata.angles.empty()) {
    if (metadata.poses.empty()) metadata.pixel_size = contents.cell_width;
    metadata.voxel_size.reset();
  }
  beside.complete(scan, sources);
  const auto settle_list = [&](auto& list, const char* field) {
    const Index views = scan.projections->info().shape.z;
    if (std::ssize(list) == views) {
      scan.sources.emplace_back(field, source_of(field));
    } else if (!list.empty()) {
      scan.notes.push_back(
          fmt::format("the {}: {} entries for {} views, so none is used", field, list.size(), views));
      list.clear();
    }
  };
  settle_list(metadata.acquisition_order, "acquisition order");
  settle_list(metadata.prior_doses, "prior doses");
  if (options.axis_angle) metadata.axis_angle = options.axis_angle;
  if (metadata.axis_angle)
    scan.sources.emplace_back("axis angle", options.axis_angle ? "--axis-angle" : source_of("axis angle"));
  if (options.pixel_size) metadata.pixel_size = options.pixel_size;
  if (metadata.pixel_size && metadata.poses.empty()) {
    scan.sources.emplace_back("pixel size", options.pixel_size ? "--pixel-size" : source_of("pixel size"));
  }
  if (metadata.center) scan.sources.emplace_back("center", source_of("center"));
  io::settle_setup(options, sources, scan);
  if (options.values) metadata.values = options.values;
  if (metadata.values || scan.flats) {
    scan.sources.emplace_back("values", options.values    ? "--values"
                                        : metadata.values ? source_of("values")
                                                          : "the flats");
    metadata.values = metadata.values.value_or(Values::counts);
  } else if (!beside.evidence().empty()) {
    scan.sources.emplace_back("values", beside.evidence());
    metadata.values = Values::tem;
  }
}

void require_consistent(const ScanOptions& options) {
  if (options.arc && (!options.angles.empty() || !options.angle_list.empty()))
    throw InputError("--angles and --arc both set the angles; give one of them");
  if (options.endpoint && !options.arc) throw InputError("--endpoint says where --arc ends; give --arc too");
  if (options.arc == 0.0) throw InputError("--arc is 0; give the angle that the scan covers, such as 180");
  if (const RawOptions& raw = options.raw;
      !(raw.shape && raw.type) && (raw.shape || raw.type || raw.offset != 0 || raw.big_endian))
    throw InputError("a file without a header needs both --raw-shape and --raw-type");
  validated(options);
}

Scan assemble(const io::Path& path, const io::Contents& contents, const Reference& flats,
              const Reference& darks, const ScanOptions& options) {
  if (contents.stack == contents.all_frames)
    throw InputError(
        fmt::format("{} marks no frame as a view; give it as --flats or --darks of a scan", path.string()));
  std::optional<io::StoredAngles> listed;
  if (!options.angles.empty() && !io::is_mdoc(options.angles)) listed = io::read_angles(options.angles);
  if (!options.angle_list.empty()) listed = {options.angle_list, "radians", "the list of angles", true};
  std::optional<io::GeometryFile> poses;
  if (!options.geometry.empty()) poses = io::read_geometry_file(options.geometry);
  const io::SideFiles beside(path, contents, options);

  Scan scan{.stack = contents.stack,
            .projections = contents.stack,
            .metadata = contents.stack->info().metadata,
            .notes = contents.stack->notes(),
            .path = path,
            .options = options};
  const Shape shape = contents.stack->info().shape;
  // Only its having exactly one angle tells a scan of one view from a sinogram.
  const Index angles = poses                ? std::ssize(poses->views)
                       : listed             ? std::ssize(listed->values)
                       : beside.views() > 0 ? beside.views()
                                            : std::ssize(scan.metadata.angles);
  if (shape.z == 1 && shape.y > 1 && angles != 1) {
    scan.projections = io::swap_frames_and_rows(contents.stack);
    scan.notes.push_back(fmt::format("a single image is a sinogram: {} views of one row", shape.y));
  }
  scan.sources.emplace_back("projections", scan.projections->description());
  scan.flats = open_reference(flats, contents, scan);
  scan.darks = open_reference(darks, contents, scan);
  // The places are those of the file's own flats.
  if (std::vector<Index>& places = scan.metadata.flat_places;
      !scan.flats || (flats.given() && contents.flats) || std::ssize(places) != scan.flats->info().shape.z ||
      !std::ranges::is_sorted(places) || places.front() < 0 ||
      places.back() > scan.projections->info().shape.z) {
    places.clear();
  }
  if (!io::settle_poses(options, poses, scan)) settle_angles(options, listed, contents, beside, scan);
  settle_the_rest(options, contents, beside, scan);
  return scan;
}

}  // namespace

void ScanOptions::declare(Options& options) {
  options.group("Input");
  options.add(
      "dataset", dataset, codec::text("PATH"),
      "The array to read in an HDF5, Zarr or MATLAB file, or a part of a hyperstack, such as c=1,t=0");
  options.add("flats", flats, codec::text("FILES"), "Open-beam images: a file, folder or pattern");
  options.add("darks", darks, codec::text("FILES"), "Images without beam: a file, folder or pattern");
  options.add("values", values, values_codec(),
              "What the samples are; by default from the flats or the file");
  raw.declare(options);
  options.group("Geometry");
  options.add("angles", angles, codec::text("FILE"),
              "One angle per view in degrees, as text, .tlt, .mdoc or .npy");
  options.add("mdoc", mdoc, codec::text("FILE"), "The .mdoc of a tilt series (default: the one beside it)");
  options.add("arc", arc, codec::degrees(), "Spread the views evenly over this angle, from 0");
  options.add("endpoint", endpoint, codec::flag(), "The last view lies at the end of --arc");
  options.add("pixel-size", pixel_size, codec::length(), "A detector pixel after any optics, such as 0.69um");
  options.add("axis-angle", axis_angle, codec::degrees(),
              "The tilt axis, counter-clockwise from the image's Y as in IMOD (default: the file's)");
  options.add("geometry", geometry, codec::text("FILE"), "The pose of each view, as JSON");
  declare_setup(options, setup);
}

Scan open_scan(const std::filesystem::path& path, const ScanOptions& options) {
  require_consistent(options);
  if (io::is_mdoc(path)) {
    if (!options.mdoc.empty())
      throw InputError(
          fmt::format("{} is an .mdoc already; name its stack, or leave out --mdoc", path.string()));
    ScanOptions described = options;
    described.mdoc = path;
    return open_scan(io::stack_of(path), described);
  }
  const Reference flats(options, Role::flats);
  const Reference darks(options, Role::darks);
  std::vector<io::Path> taken = flats.selection.files;
  taken.insert(taken.end(), darks.selection.files.begin(), darks.selection.files.end());
  const io::Selection selection = io::select_files(path, Role::projections, taken);
  if (options.raw.shape && !io::could_be_raw(selection.files.front()) &&
      std::ranges::none_of(taken, io::could_be_raw))
    throw InputError(
        fmt::format("{} has a header of its own; leave out --raw-shape and --raw-type", path.string()));
  return assemble(path, io::open_selection(selection, options.dataset, options.raw), flats, darks, options);
}

Scan make_scan(std::shared_ptr<const Reader> stack, const ScanOptions& options) {
  require_consistent(options);
  return assemble({}, {std::move(stack)}, {options, Role::flats}, {options, Role::darks}, options);
}

std::vector<double> read_angle_list(const std::filesystem::path& path) {
  if (io::is_mdoc(path)) {
    const io::Mdoc mdoc(path);
    if (!mdoc.objection.empty())
      throw InputError(fmt::format("{} {}; give a list of angles", path.string(), mdoc.objection));
    return mdoc.angles;
  }
  const io::StoredAngles stored = io::read_angles(path);
  require_believable(stored, true);
  return stored.radians();
}

bool is_volume(const Metadata& metadata) {
  return metadata.angles.empty() && (metadata.voxel_size || !metadata.settings.empty());
}

}  // namespace tomolith
