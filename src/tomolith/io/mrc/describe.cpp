// What an MRC file says beside its samples: in its cell, its titles and its extended header.
#include <fmt/format.h>

#include <cmath>

#include "tomolith/io/mdoc.hpp"
#include "tomolith/io/mrc/header.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/io/text_list.hpp"

namespace tomolith::io::mrc {
namespace {

using Sides = std::array<double, 3>;

/// More than any program writes. It keeps a false length from filling the memory.
constexpr Index longest_extension = Index{1} << 26;

bool agree(double a, double b) { return std::abs(a - b) <= 1e-5 * a; }

/// The cell's spacing `(z, y, x)` in Angstroms. Where it has none, that is IMOD's 1.
Sides spacing_of(const Fields& fields) {
  Sides sides{};
  for (int axis = 0; axis < 3; ++axis) {
    const double side = static_cast<double>(fields.cell.at(axis)) / fields.intervals.at(axis);
    // The cell is a float, which turns 5.4 into 5.4000001.
    const double typed = to_number(fmt::format("{:.6g}", side)).value_or(side);
    const bool usable = std::isfinite(side) && side > 0;
    sides.at(2 - axis) = !usable                                ? (axis == 0 ? 1 : sides[2])
                         : std::abs(typed - side) < 2e-7 * side ? typed
                                                                : side;
  }
  return sides;
}

/// What the extended header of a microscope has.
struct Extension {
  Extension(const Layout& its_layout, std::string_view its_bytes) : layout(its_layout), bytes(its_bytes) {
    const Fields& fields = layout.fields;
    const std::string_view type = fields.extension();
    if (type.starts_with("FEI")) {
      read_thermo();
    } else if (type != "AGAR" && fields.integers > 0 && fields.integers == serialem_bytes(fields.reals)) {
      from_microscope = true;
      if ((fields.reals & 1) != 0) degrees = column<std::int16_t>(0, fields.integers, 0.01);
    } else if (type != "CCP4" && type != "HDF5" && fields.integers >= 0 && fields.reals > 0) {
      read_agard();
    }
    // Movies and stacks of particles have the field too, with one value throughout.
    const bool constant = std::ranges::adjacent_find(degrees, std::not_equal_to()) == degrees.end();
    if ((constant && (degrees.size() > 1 || !from_microscope)) ||
        !std::ranges::all_of(degrees, [](double angle) { return std::abs(angle) <= 360; })) {
      degrees.clear();
    }
  }

  static int serialem_bytes(int kinds) {
    constexpr std::array sizes{2, 6, 4, 2, 2, 4, 2, 4, 2, 4, 2};
    int total = 0;
    for (int bit = 0; bit < std::ssize(sizes); ++bit) total += (kinds >> bit & 1) * sizes.at(bit);
    return total;
  }

  /// One field of each section's record, or nothing if they are not all there.
  template <class T>
  std::vector<double> column(Index offset, Index pitch, double scale = 1) const {
    const Index count = layout.stored.z;
    if (offset + (count - 1) * pitch + Index{sizeof(T)} > std::ssize(bytes)) return {};
    std::vector<double> values(count);
    for (Index i = 0; i < count; ++i) values[i] = scale * layout.number<T>(bytes, offset + i * pitch);
    return values;
  }

  /// Integers and then floats, of which the first is the tilt. FEI's older software has 32 floats.
  void read_agard() {
    const Fields& fields = layout.fields;
    // Some of its releases gave the record's bytes in place of 0 integers.
    from_microscope = fields.reals == 32 && (fields.integers == 0 || fields.integers == 128);
    const Index first = from_microscope ? 0 : Index{4} * fields.integers;
    const Index pitch = first + Index{4} * fields.reals;
    degrees = column<float>(first, pitch);
    const std::vector<double> pixels = column<float>(44, pitch, 1e10);
    // Its cell holds only the binning.
    const double binning = spacing_of(fields)[2];
    if (from_microscope && !pixels.empty() && !fields.has_flag(imod_pixel_corrected) && binning <= 4 &&
        binning == std::round(binning)) {
      pixel = pixels.front() * binning;
    }
  }

  /// FEI1 and FEI2. A bit of the mask says whether a field is set.
  void read_thermo() {
    constexpr Index shortest = 164;
    from_microscope = true;
    const Index pitch = std::ssize(bytes) < shortest ? 0 : layout.number<std::int32_t>(bytes, 0);
    if (pitch < shortest) return;
    const auto field = [&](int bit, Index offset, double scale) {
      const bool set = (static_cast<unsigned char>(bytes[8 + bit / 8]) >> bit % 8 & 1) != 0;
      return set ? column<double>(offset, pitch, scale) : std::vector<double>();
    };
    times = field(0, 12, 1);
    doses = field(6, 92, 1e-20);
    // One release converted to degrees twice.
    degrees = field(7, 100, bytes.substr(68).starts_with("4.4.0.4981") ? one_degree : 1);
    const std::vector<double> pixels = field(14, 156, 1e10);
    if (!pixels.empty() && spacing_of(layout.fields)[2] == 1) pixel = pixels.front();
  }

  const Layout& layout;
  std::string_view bytes;
  bool from_microscope = false;
  std::vector<double> degrees;
  std::vector<double> times;
  std::vector<double> doses;
  double pixel = 0;  ///< Angstroms, where the cell does not have it.
};

/// The space group should tell, but tomograms often have that of images.
bool holds_volume(const Path& name, const Fields& fields, const Sides& sides) {
  const std::string extension = extension_of(unpacked_name(name));
  if (extension == ".rec" || extension == ".map") return true;
  if (extension == ".st" || extension == ".ali" || extension == ".preali" || extension == ".mrcs")
    return false;
  const bool own_depth = fields.intervals[2] > 1 && sides[0] != 1 && !agree(sides[0], sides[2]);
  return fields.space_group != 0 || own_depth;
}

void read_cell(const Sides& sides, bool volume, Header& header) {
  Metadata& metadata = header.info.metadata;
  if (sides[1] == 1 && sides[2] == 1) return;
  if (volume) {
    metadata.voxel_size = {sides[0] * angstrom, sides[1] * angstrom, sides[2] * angstrom};
  } else if (std::abs(sides[1] / sides[2] - 1) < 1e-3) {
    metadata.pixel_size = sides[2] * angstrom;
  } else {
    header.notes.push_back(fmt::format(
        "the pixels of {:.6g} x {:.6g} Angstroms are not square, so no size is used", sides[1], sides[2]));
  }
}

void read_foreign(const Path& name, const Layout& layout, std::string_view bytes, Header& header,
                  Contents& contents) {
  const Fields& fields = layout.fields;
  Metadata& metadata = header.info.metadata;
  const Extension extension(layout, bytes);
  Sides sides = spacing_of(fields);
  if (extension.pixel > 0.01 && extension.pixel < 1e6) {
    sides.fill(extension.pixel);
    contents.sources["pixel size"] = "the extended header";
  }
  const bool tilted = !extension.degrees.empty() && header.info.shape == layout.stored;
  read_cell(sides, !tilted && holds_volume(name, fields, sides), header);
  if (tilted) {
    contents.angles = {extension.degrees, "degrees", "the extended header"};
    metadata.angles = contents.angles->radians();
    contents.from_microscope = extension.from_microscope;
  }
  if (tilted && std::ranges::adjacent_find(extension.times, std::not_equal_to()) != extension.times.end() &&
      std::ranges::all_of(extension.times, [](double time) { return std::isfinite(time); })) {
    metadata.acquisition_order = places_of(extension.times);
    metadata.prior_doses = doses_before(extension.doses, metadata.acquisition_order);
    contents.sources["acquisition order"] = contents.sources["prior doses"] = "the extended header";
  }

  contents.upside_down =
      fields.stamp != imod_stamp &&
      (fields.axes[1] == -2 || (fields.extension().starts_with("FEI") && fields.version == 20140));
  if (contents.upside_down) {
    header.notes.emplace_back(
        "rows are in the file's order, which IMOD reverses for this file: its axis angle A is 180 - A here, "
        "and "
        "its .xf does not fit");
  }
  for (const auto& title : std::span(fields.titles).first(std::clamp(fields.title_count, 0, 10))) {
    if (const auto angle = axis_angle_in({title.data(), title.size()})) {
      metadata.axis_angle = contents.axis_in_file_order(*angle);
      contents.sources["axis angle"] = "the MRC title";
    }
  }
}

/// A tool that changes the cell leaves our record as it was, and the cell then wins.
void read_own(const Path& name, const Fields& fields, std::string_view record, Header& header) {
  Metadata& metadata = header.info.metadata = from_record(name, record.substr(0, record.find('\0')));
  const Sides sides = spacing_of(fields);
  if (std::ranges::equal(sides, cell_spacing(metadata), agree)) return;
  const bool volume = !holds_images(metadata);
  metadata.voxel_size.reset();
  metadata.pixel_size.reset();
  read_cell(sides, volume, header);
}

}  // namespace

Header describe(const File& file, const Layout& layout, Shape shape, Contents& contents) {
  const Fields& fields = layout.fields;
  Header header{{shape, layout.type}, fmt::format("MRC mode {}", static_cast<int>(fields.mode))};
  if (layout.type == DataType::uint8 && fields.mode == Mode::bytes && fields.stamp != imod_stamp)
    header.notes.emplace_back("the bytes are taken as unsigned, since the header's maximum is over 127");
  if (std::ranges::any_of(fields.cell_angles,
                          [](float angle) { return angle > 1 && std::abs(angle - 90) > 0.01; }))
    header.notes.emplace_back("the cell is skewed, but its axes are taken as perpendicular");

  const std::string bytes =
      file.text(header_bytes, std::min<Index>(fields.extended_bytes, longest_extension));
  const std::string mark = record_mark(shape);
  if (const auto at = bytes.find(mark); at != std::string::npos) {
    read_own(file.name(), fields, std::string_view(bytes).substr(at + mark.size()), header);
  } else {
    contents.sources["pixel size"] = "the MRC cell";
    read_foreign(file.name(), layout, bytes, header, contents);
  }
  const auto& voxel = header.info.metadata.voxel_size;
  if (voxel && !header.info.metadata.pixel_size && agree((*voxel)[1], (*voxel)[2]))
    contents.cell_width = (*voxel)[2];
  return header;
}

}  // namespace tomolith::io::mrc
