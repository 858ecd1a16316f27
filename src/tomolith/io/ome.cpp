// The XML of an OME-TIFF (ome-model.readthedocs.io), which says what each page shows.
#include "tomolith/io/ome.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <pugixml.hpp>

#include "tomolith/core/error.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/io/text_list.hpp"

namespace tomolith::io {
namespace {

/// Some programs put a namespace before each name.
std::vector<pugi::xml_node> children(pugi::xml_node parent, std::string_view name) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node child : parent) {
    const std::string_view whole = child.name();
    if (whole.substr(whole.find(':') + 1) == name) found.push_back(child);
  }
  return found;
}

/// A `Pixels` element.
struct Image {
  Image(const Path& path, pugi::xml_node its_node) : node(its_node) {
    const std::string order = node.attribute("DimensionOrder").as_string();
    if (!order.starts_with("XY") || !std::ranges::is_permutation(order, std::string_view("XYZCT")))
      fail_damaged(path, "its OME-XML has no order of the axes");
    for (const char letter : {order[4], order[3], order[2]}) {
      const Index extent = node.attribute(fmt::format("Size{}", letter).c_str()).as_llong();
      if (extent < 1 || extent > most_planes / planes)
        fail_damaged(path, "its OME-XML has an impossible size");
      planes *= extent;
      axes.push_back({lower_case({letter}), extent});
    }
  }

  bool spans_files(std::string_view own_name) const {
    std::string_view first = own_name;
    for (const pugi::xml_node block : children(node, "TiffData")) {
      for (const pugi::xml_node file : children(block, "UUID")) {
        if (first.empty()) first = file.child_value();
        if (first != file.child_value()) return true;
      }
    }
    return false;
  }

  /// The page of each plane, with the last of `axes` running fastest.
  std::vector<Index> pages_of_planes(const Path& path, Index pages) const {
    if (planes > pages) fail_damaged(path, fmt::format("it promises {} images, but has {}", planes, pages));
    const std::vector<pugi::xml_node> blocks = children(node, "TiffData");
    std::vector<Index> found = blocks.empty() ? Range{0, planes}.indices() : std::vector<Index>(planes, -1);
    for (const pugi::xml_node block : blocks) {
      Index plane = 0;
      for (const Axis& axis : axes) {
        const Index first =
            block.attribute(fmt::format("First{:c}", axis.name[0] - 'a' + 'A').c_str()).as_int();
        if (first < 0 || first >= axis.extent)
          fail_damaged(path, "its OME-XML places a page outside the image");
        plane = plane * axis.extent + first;
      }
      const pugi::xml_attribute page = block.attribute("IFD");
      const Index count = block.attribute("PlaneCount").as_int(page.empty() ? static_cast<int>(pages) : 1);
      for (Index i = 0; i < std::min(count, planes - plane); ++i) found[plane + i] = page.as_int() + i;
    }
    if (const Index absent =
            std::ranges::count_if(found, [&](Index page) { return page < 0 || page >= pages; });
        absent > 0)
      fail_damaged(path, fmt::format("{} of its {} images have no page", absent, planes));
    return found;
  }

  std::optional<double> spacing(char axis) const {
    const std::string name = fmt::format("PhysicalSize{}", axis);
    const std::optional<double> size = to_number(node.attribute(name.c_str()).as_string());
    const std::optional<double> unit =
        millimetres_per(node.attribute((name + "Unit").c_str()).as_string("um"));
    return size && unit ? std::optional(*size * *unit) : std::nullopt;
  }

  static constexpr Index most_planes = Index{1} << 40;

  pugi::xml_node node;
  std::vector<Axis> axes;
  Index planes = 1;
};

void read_sizes(const Image& image, Metadata& metadata) {
  const auto [z, y, x] = std::array{image.spacing('Z'), image.spacing('Y'), image.spacing('X')};
  if (z && y && x) {
    metadata.voxel_size = {*z, *y, *x};
  } else {
    metadata.pixel_size = x;
  }
  drop_placeholders(metadata);
}

}  // namespace

std::optional<std::vector<Index>> ome_pages(const Path& path, std::string_view description, Index pages,
                                            AxisChoice& choice, Header& header) {
  if (description.find("openmicroscopy.org/Schemas/OME") == std::string_view::npos ||
      description.starts_with("ImageJ="))
    return {};
  pugi::xml_document document;
  if (const pugi::xml_parse_result result = document.load_buffer(description.data(), description.size());
      !result)
    fail_damaged(path, fmt::format("its OME-XML cannot be parsed ({})", lower_case(result.description())));
  const pugi::xml_node root = document.document_element();
  std::vector<Image> images;
  for (const pugi::xml_node image : children(root, "Image")) {
    for (const pugi::xml_node pixels : children(image, "Pixels")) images.emplace_back(path, pixels);
  }
  if (images.empty()) return {};
  header.description = "OME-" + header.description;
  if (std::ranges::any_of(images, [&](const Image& image) {
        return image.spans_files(root.attribute("UUID").as_string());
      })) {
    header.notes.emplace_back("the OME-XML describes several files; the pages of each are read as they come");
    read_sizes(images.front(), header.info.metadata);
    return {};
  }
  const std::optional<Index> chosen =
      images.size() == 1 ? choice.take({"image", 1}).value_or(0) : choice.take({"image", std::ssize(images)});
  const Image& image = images[chosen.value_or(0)];
  read_sizes(image, header.info.metadata);
  if (chosen) {
    const std::vector<Index> all = image.pages_of_planes(path, pages);
    if (images.size() == 1 && image.planes < pages)
      header.notes.push_back(
          fmt::format("left out {} pages that the OME-XML does not list", pages - image.planes));
    return taken_at(all, choice.frames(image.axes));
  }
  if (std::ranges::all_of(images, [](const Image& each) { return each.planes == 1; })) return {};
  throw InputError(fmt::format("{} holds {} images; choose one with --dataset, from image=0 to image={}",
                               path.string(), images.size(), images.size() - 1));
}

}  // namespace tomolith::io
