#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <numeric>

#include "tomolith/core/json_limits.hpp"
#include "tomolith/io/confinement.hpp"
#include "tomolith/io/half.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/io/samples.hpp"
#include "tomolith/io/zarr/zarr.hpp"

namespace tomolith::io::zarr {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::size_t most_axes = 32;

bool is_there(const Path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

/// An empty object for a file that is not there.
Json load(const Path& path) {
  if (!is_there(path)) return Json::object();
  try {
    const Json json = Json::parse(within_json_limits(File(path).text(0, 1 << 26)));
    if (json.is_object()) return json;
  } catch (const Json::exception& error) {
    fail_damaged(path, fmt::format("it is no JSON ({:.160})", error.what()));
  } catch (const InputError& error) {
    fail_damaged(path, error.what());
  }
  fail_damaged(path, "it is no JSON object");
}

/// A group or an array, of either version.
struct Node {
  explicit Node(const Path& folder)
      : version(is_there(folder / "zarr.json") ? 3 : 2),
        json(load(folder / (version == 3 ? "zarr.json" : ".zarray"))),
        attributes(version == 3 ? json.value("attributes", Json::object()) : load(folder / ".zattrs")) {}

  bool is_array() const { return json.contains("shape"); }
  /// Null unless it is an image in several resolutions.
  Json multiscale() const {
    const Json& ome = attributes.contains("ome") ? attributes["ome"] : attributes;
    return ome.contains("multiscales") ? ome["multiscales"].at(0) : Json();
  }

  int version;
  Json json;
  Json attributes;
};

[[noreturn]] void refuse(const Array& array, std::string_view what, std::string_view name) {
  throw FileError(
      fmt::format("{} needs the {} '{:.40}', which cannot be read; save it as integers, float32 or float64 "
                  "with gzip, zstd or Blosc",
                  array.folder.string(), what, name));
}

std::vector<Index> extents(const Array& array, const Json& list) {
  std::vector<Index> values;
  double product = 1;
  for (const Json& value : list) {
    product *= value.get<double>();
    if (!value.is_number_unsigned() || value < 1 || product > 0x1p56)
      fail_damaged(array.folder, fmt::format("it promises the impossible shape {:.80}", list.dump()));
    values.push_back(value);
  }
  if (!array.axes.empty() && values.size() != array.axes.size())
    fail_damaged(array.folder, "its chunks have other axes than it has");
  return values;
}

void set_type(Array& array, const std::string& name, char kind, Index bytes) {
  array.has_halves = kind == 'f' && bytes == 2;
  const std::optional<DataType> type = type_of(kind == 'b' ? 'u' : kind, array.has_halves ? 4 : bytes);
  if (!type) refuse(array, "type", name);
  array.type = *type;
}

void set_fill(Array& array, const Json& value) {
  visit(array.type, [&]<class T>(T fill) {
    if (value.is_string() && value.get<std::string>().starts_with("0x")) {
      const std::uint64_t bits = std::strtoull(value.get<std::string>().c_str(), nullptr, 16);
      std::memcpy(&fill, &bits, sizeof fill);
      if constexpr (std::is_same_v<T, float>) fill = array.has_halves ? widen(bits) : fill;
    } else if (value.is_boolean()) {
      fill = value.get<bool>();
    } else if (value.is_number_integer()) {
      fill = value.get<T>();
    } else if (!value.is_null()) {
      const double number =
          value.is_string() ? std::strtod(value.get<std::string>().c_str(), nullptr) : value.get<double>();
      if (std::is_integral_v<T> && !(std::abs(number) < 0x1p62))
        fail_damaged(array.folder, "its fill value is no integer");
      fill = std::is_integral_v<T> ? static_cast<T>(std::llround(number)) : static_cast<T>(number);
    }
    std::memcpy(array.fill.data(), &fill, sizeof fill);
  });
}

/// Steps are listed as they were applied in writing, so each goes before the others.
void add_step(Array& array, std::string name, const Json& settings) {
  if (name.starts_with("numcodecs.")) name.erase(0, name.find('.') + 1);
  const std::map<std::string, decoders::Decoder> known{
      {"zlib", decoders::zlib},
      {"gzip", decoders::gzip},
      {"zstd", decoders::zstd},
      {"bz2", decoders::bzip2},
      {"blosc", decoders::blosc},
      {"lz4", decoders::lz4},
      {"crc32c", decoders::crc32c},
      {"fletcher32", decoders::fletcher32},
      {"shuffle", decoders::shuffle(settings.value("elementsize", 4))}};
  if (!known.contains(name)) refuse(array, "codec", name);
  array.steps.insert(array.steps.begin(), known.at(name));
}

void parse_version_2(const Json& json, Array& array, std::vector<std::size_t>& order) {
  const std::string code = json.at("dtype").is_string() ? json["dtype"].get<std::string>() : "records";
  set_type(array, code, code.size() == 3 ? code[1] : '?', code.size() == 3 ? code[2] - '0' : 0);
  array.big_endian = code.front() == '>';
  array.shard = array.chunk = extents(array, json.at("chunks"));
  if (json.at("order") == "F") std::ranges::reverse(order);
  for (const Json& filter : json.value("filters", Json())) add_step(array, filter.at("id"), filter);
  if (const Json& packer = json.at("compressor"); !packer.is_null()) add_step(array, packer.at("id"), packer);
  array.key_separator = json.value("dimension_separator", Json()) == "/" ? "/" : ".";
}

/// Version 3 names an extension by text alone, or by an object with its configuration.
std::pair<std::string, Json> named(const Json& extension) {
  if (extension.is_string()) return {extension, Json::object()};
  return {extension.at("name"), extension.value("configuration", Json::object())};
}

void parse_codecs(const Json& codecs, Array& array, std::vector<std::size_t>& order) {
  for (const Json& codec : codecs) {
    const auto [name, settings] = named(codec);
    if (name == "bytes") {
      array.big_endian = settings.value("endian", "little") == "big";
    } else if (name == "transpose") {
      const auto places = settings.at("order").get<std::vector<Index>>();
      if (!std::ranges::is_permutation(places, Range{0, std::ssize(order)}.indices()))
        fail_damaged(array.folder, "its transposition is no order of its axes");
      order = taken_at(order, places);
    } else if (name == "sharding_indexed" && codecs.size() == 1 && !array.index) {
      array.chunk = extents(array, settings.at("chunk_shape"));
      array.index = {settings.value("index_location", "end") == "start"};
      for (const Json& step : settings.at("index_codecs")) {
        const auto [step_name, step_settings] = named(step);
        if (step_name == "crc32c") {
          array.index->has_checksum = true;
        } else if (step_name != "bytes" || step_settings.value("endian", "little") != "little") {
          refuse(array, "codec of an index", step_name);
        }
      }
      parse_codecs(settings.at("codecs"), array, order);
    } else {
      add_step(array, name, settings);
    }
  }
}

void parse_version_3(const Json& json, Array& array, std::vector<std::size_t>& order) {
  const std::string type = named(json.at("data_type")).first;
  const std::size_t digits = type.find_first_of("123456789");
  const bool is_number = type.starts_with("int") || type.starts_with("uint") || type.starts_with("float");
  set_type(array, type, type.empty() ? '?' : type.front(),
           type == "bool"                           ? 1
           : is_number && type.size() - digits <= 2 ? std::strtol(&type[digits], nullptr, 10) / 8
                                                    : 0);
  if (type != "bool" && type != "float16" && type != to_string(array.type)) refuse(array, "type", type);
  const auto [grid, grid_settings] = named(json.at("chunk_grid"));
  if (grid != "regular") refuse(array, "chunk grid", grid);
  array.shard = array.chunk = extents(array, grid_settings.at("chunk_shape"));
  const auto [keys, key_settings] = named(json.at("chunk_key_encoding"));
  if (keys != "default" && keys != "v2") refuse(array, "key encoding", keys);
  array.key_separator = key_settings.value("separator", keys == "v2" ? "." : "/") == "/" ? "/" : ".";
  if (keys == "default") array.key_prefix = "c" + array.key_separator;
  for (const Json& transformer : json.value("storage_transformers", Json()))
    refuse(array, "storage transformer", named(transformer).first);
  parse_codecs(json.at("codecs"), array, order);
}

void name_axes(Array& array, const Json& names) {
  for (std::size_t i = 0; names.is_array() && names.size() == array.axes.size() && i < names.size(); ++i) {
    const Json& name = names[i].is_object() ? names[i].at("name") : names[i];
    if (name.is_string()) array.axes[i].name = name;
  }
}

void apply_scales(const Json& holder, Array& array) {
  for (const Json& step : holder.value("coordinateTransformations", Json())) {
    for (std::size_t i = 0; step.contains("scale") && i < array.axes.size(); ++i) {
      if (array.spacing[i]) *array.spacing[i] *= step["scale"].at(i).get<double>();
    }
  }
}

/// An image's axes, sizes and record are in the group above its resolutions.
void read_image(Array& array) {
  const Path own = fs::absolute(array.folder).lexically_normal();
  for (Path group = own;
       group.has_relative_path() && is_store(group = group.parent_path()) && is_allowed(group);) {
    const Node node(group);
    const Json image = node.multiscale();
    if (image.is_null()) continue;
    for (const Json& level : image.at("datasets")) {
      if ((group / level.at("path").get<std::string>()).lexically_normal() != own) continue;
      // Until release 0.3, all images had the same five axes.
      const Json axes = image.value("axes", Json{"t", "c", "z", "y", "x"});
      name_axes(array, axes);
      for (std::size_t i = 0; axes.size() == array.axes.size() && i < axes.size(); ++i) {
        if (axes[i].contains("unit") && axes[i].value("type", "space") == "space")
          array.spacing[i] = millimetres_per(axes[i]["unit"].get<std::string>());
      }
      apply_scales(level, array);
      apply_scales(image, array);
      if (node.attributes.contains("tomolith"))
        array.record = from_record(group, node.attributes["tomolith"].dump());
      return;
    }
  }
}

Array parse_array(const Path& folder) {
  const Node node(folder);
  Array array{.folder = folder.has_filename() ? folder : folder.parent_path(), .version = node.version};
  for (const Index extent : extents(array, node.json.at("shape")))
    array.axes.push_back({fmt::format("axis{}", array.axes.size()), extent});
  const std::size_t rank = array.axes.size();
  if (rank < 2 || rank > most_axes)
    throw FileError(
        fmt::format("{} is {}-D; choose an image or a stack with --dataset", folder.string(), rank));
  std::vector<std::size_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  (node.version == 3 ? parse_version_3 : parse_version_2)(node.json, array, order);
  if (array.has_halves) {
    array.steps.emplace_back(
        [big_endian = std::exchange(array.big_endian, false)](decoders::In in, decoders::Out out) {
          if (2 * in.size() > out.size()) return decoders::Made();
          widen(in.data(), std::ssize(in) / 2, big_endian, out.data());
          return decoders::Made(2 * in.size());
        });
  }
  set_fill(array, node.json.value("fill_value", Json()));
  array.strides.resize(rank);
  Index stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); stride *= array.chunk[*axis++]) {
    array.strides[*axis] = stride;
    if (array.shard[*axis] % array.chunk[*axis] != 0)
      fail_damaged(folder, "its chunks do not fill its shards");
  }
  name_axes(array, node.json.value("dimension_names", node.attributes.value("_ARRAY_DIMENSIONS", Json())));
  array.spacing.resize(rank);
  read_image(array);
  return array;
}

/// The arrays of at least two axes, each with its shape.
void list_arrays(const Path& folder, int depth, std::map<Path, std::string>& arrays) {
  const Node node(folder);
  if (node.is_array()) {
    if (depth == 0 || node.json["shape"].size() > 1)
      arrays[folder] = fmt::format("{:.80}", node.json["shape"].dump());
  } else if (const Json image = node.multiscale(); !image.is_null()) {
    const Path finest = folder / image.at("datasets").at(0).at("path").get<std::string>();
    const Node level(finest);
    if (!level.is_array()) fail_damaged(folder, fmt::format("its array {} is missing", finest.string()));
    arrays[finest] = fmt::format("{:.80}", level.json["shape"].dump());
  } else {
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
      constexpr int deepest = 4;
      if (depth < deepest && is_store(entry.path())) list_arrays(entry.path(), depth + 1, arrays);
    }
  }
}

}  // namespace

bool is_store(const Path& folder) {
  return is_there(folder / "zarr.json") || is_there(folder / ".zarray") || is_there(folder / ".zgroup");
}

Array find_array(const Path& store, const std::string& inner) try {
  const Path start = inner.empty() ? store : store / Path(inner).relative_path();
  std::map<Path, std::string> arrays;
  const bool is_found = is_store(start);
  list_arrays(is_found ? start : store, 0, arrays);
  if (is_found && arrays.size() == 1) return parse_array(arrays.begin()->first);
  constexpr std::size_t most = 12;
  std::vector<std::string> lines;
  for (const auto& [folder, shape] : arrays) {
    if (lines.size() < most)
      lines.push_back(fmt::format("{} {}", folder.lexically_relative(store).string(), shape));
  }
  const std::string fault = is_found || inner.empty() ? "is no single array" : "has no dataset " + inner;
  if (lines.empty())
    throw InputError(fmt::format("{} {}; it holds no Zarr array of 2 or more axes", store.string(), fault));
  throw InputError(
      fmt::format("{} {}; choose with --dataset from {}{}", store.string(), fault, fmt::join(lines, ", "),
                  arrays.size() > most ? fmt::format(" and {} more", arrays.size() - most) : ""));
} catch (const Json::exception& error) {
  fail_damaged(store, fmt::format("its metadata is not Zarr's ({:.160})", error.what()));
}

}  // namespace tomolith::io::zarr
