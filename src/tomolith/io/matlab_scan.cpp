// Scans in .mat files: the struct of Helsinki's open data sets (doi:10.5281/zenodo.8041800), or a plain
// array.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/io/matlab.hpp"
#include "tomolith/io/record.hpp"

namespace tomolith::io {
namespace {

bool is_dense(const matvar_t* array) {
  return array != nullptr && array->dims != nullptr && array->class_type >= MAT_C_DOUBLE &&
         array->class_type <= MAT_C_UINT64 && array->isComplex == 0;
}

bool is_stack(const matvar_t* array) {
  return is_dense(array) && array->rank <= 3 &&
         std::ranges::count_if(std::span(array->dims, array->rank), [](auto n) { return n > 1; }) >= 2 &&
         std::ranges::count(std::span(array->dims, array->rank), 0) == 0;
}

const matvar_t* field_of(const matvar_t* record, const char* name) {
  if (record == nullptr || record->class_type != MAT_C_STRUCT || record->data == nullptr) return nullptr;
  return Mat_VarGetStructFieldByName(const_cast<matvar_t*>(record), name, 0);
}

/// MATLAB's first axis runs fastest.
class MatlabStack final : public FrameReader {
 public:
  MatlabStack(Header header, Numbers values, Shape strides)
      : FrameReader(std::move(header)), values_(std::move(values)), strides_(strides) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    visit(info().type, [&]<class T>(T) {
      T* next = reinterpret_cast<T*>(out);
      for (const Index frame : frames) {
        for (Index row = rows.begin; row < rows.end; ++row) {
          for (Index column = columns.begin; column < columns.end; ++column)
            *next++ = static_cast<const T*>(
                values_.data)[frame * strides_.z + row * strides_.y + column * strides_.x];
        }
      }
    });
  }

  Numbers values_;
  Shape strides_;
};

/// The fields of a scan's `parameters`. It lists those that are read.
class Parameters {
 public:
  Parameters(const Path& path, const MatlabFile& file, const MatlabFile::Stored& scan, Contents& contents)
      : path_(path),
        file_(file),
        scan_(scan),
        record_(field_of(scan.get(), "parameters")),
        contents_(contents) {}

  Metadata read() {
    contents_.angles = {numbers("angles"), "degrees", source("angles")};
    if (contents_.angles->values.empty()) refuse("angles", "missing");
    metadata_.angles = contents_.angles->radians();
    metadata_.values = Values::attenuation;
    contents_.sources["values"] = "the layout of the file";
    const std::string unit = text("distanceUnit");
    const std::optional<double> scale = millimetres_per(unit.empty() ? "mm" : unit);
    if (!scale) refuse("distanceUnit", fmt::format("'{:.20}', which is no unit of length", unit));
    metadata_.pixel_size =
        *scale *
        size(field_of(record_, "pixelSizePost") != nullptr ? "pixelSizePost" : "pixelSize", "pixel size");
    if (const std::string beam = lower_case(text("geometryType")); beam != "parallel") {
      if (!beam.empty() && beam != "cone" && beam != "fan")
        refuse("geometryType", fmt::format("'{:.20}', not Cone, Fan or Parallel", beam));
      metadata_.setup = {*scale * size("distanceSourceOrigin", "source-axis-distance"),
                         *scale * size("distanceSourceDetector", "source-detector-distance")};
    }
    auto* record = const_cast<matvar_t*>(record_);
    for (const char* name : std::span(Mat_VarGetStructFieldnames(record), Mat_VarGetNumberOfFields(record))) {
      if (name != nullptr && std::ranges::count(metadata_.fields_used, name) == 0)
        metadata_.fields_ignored.emplace_back(name);
    }
    return metadata_;
  }

 private:
  std::string source(const char* name) const { return fmt::format("{}.parameters.{}", scan_->name, name); }

  [[noreturn]] void refuse(const char* name, const std::string& state) const {
    throw FileError(fmt::format("{} in {} is {}", source(name), path_.string(), state));
  }

  const matvar_t* use(const char* name) {
    const matvar_t* field = field_of(record_, name);
    if (field != nullptr) metadata_.fields_used.emplace_back(name);
    return field;
  }

  std::vector<double> numbers(const char* name) {
    const matvar_t* field = use(name);
    if (!is_dense(field)) return {};
    const Numbers stored = file_.dense_values(scan_, *field);
    std::vector<double> values(stored.size);
    visit(stored.type,
          [&]<class T>(T) { std::copy_n(static_cast<const T*>(stored.data), stored.size, values.begin()); });
    return values;
  }

  double size(const char* name, const char* meaning) {
    const std::vector<double> values = numbers(name);
    if (values.empty()) refuse(name, "missing");
    if (values.size() > 1 || !std::isfinite(values[0]) || values[0] <= 0)
      refuse(name, fmt::format("{:g}{}, but must be one positive length", values[0],
                               values.size() > 1 ? " and more" : ""));
    contents_.sources[meaning] = source(name);
    return values[0];
  }

  /// Letters take one byte or two.
  std::string text(const char* name) {
    const matvar_t* field = use(name);
    if (field == nullptr || field->class_type != MAT_C_CHAR || field->data == nullptr) return "";
    std::string letters(static_cast<const char*>(field->data), field->nbytes);
    std::erase(letters, '\0');
    return letters;
  }

  const Path& path_;
  const MatlabFile& file_;
  const MatlabFile::Stored& scan_;
  const matvar_t* record_;
  Contents& contents_;
  Metadata metadata_;
};

/// The one that is named, or else the only scan, or the only array.
std::string choose_variable(const Path& path, const MatlabFile& file, const std::string& dataset) {
  std::vector<std::string> scans;
  std::vector<std::string> arrays;
  for (const MatlabFile::Stored& header : file.headers()) {
    if (field_of(header.get(), "sinogram") != nullptr) scans.emplace_back(header->name);
    if (is_stack(header.get())) arrays.emplace_back(header->name);
  }
  if (const auto& likely = scans.empty() ? arrays : scans; dataset.empty() && likely.size() == 1)
    return likely.front();
  scans.insert(scans.end(), arrays.begin(), arrays.end());
  if (std::ranges::count(scans, dataset) > 0) return dataset;
  if (scans.empty())
    throw FileError(
        fmt::format("{} holds no 2-D or 3-D array and no struct with a 'sinogram'", path.string()));
  throw InputError(fmt::format("choose the variable of {} with --dataset, from {}", path.string(),
                               fmt::join(scans, ", ")));
}

Contents open_matlab(const Path& path, const std::string& dataset) {
  const MatlabFile file(path);
  const MatlabFile::Stored stored = file.read(choose_variable(path, file, dataset));
  const bool is_scan = stored->class_type == MAT_C_STRUCT;
  const matvar_t* array = is_scan ? field_of(stored.get(), "sinogram") : stored.get();
  const std::string name = fmt::format("{}{}", stored->name, is_scan ? ".sinogram" : "");
  if (!is_stack(array))
    throw FileError(fmt::format("{} in {} is no 2-D or 3-D array of real numbers", name, path.string()));
  Numbers values = file.dense_values(stored, *array);
  const auto first = static_cast<Index>(array->dims[0]);
  const auto second = static_cast<Index>(array->dims[1]);
  const Index third = values.size / (first * second);

  Contents contents;
  Header header{{{first, second, third}, values.type}, "MATLAB " + name};
  Shape strides{1, first, first * second};
  if (is_scan) header.info.metadata = Parameters(path, file, stored, contents).read();
  if (third == 1) {
    header.info.shape = is_scan ? Shape{first, 1, second} : Shape{1, first, second};
    strides = {1, 1, first};
  } else if (is_scan) {
    // As ASTRA has it in MATLAB: (column, view, row).
    header.info.shape = {second, third, first};
    strides = {first, first * second, 1};
  }
  contents.stack = std::make_shared<MatlabStack>(std::move(header), std::move(values), strides);
  return contents;
}

}  // namespace

Format matlab_format() {
  return {.name = "MATLAB",
          .extensions = {".mat"},
          .signatures = {"MATLAB "},
          .open = open_matlab,
          .has_datasets = true};
}

}  // namespace tomolith::io
