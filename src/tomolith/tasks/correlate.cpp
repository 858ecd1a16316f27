#include "tomolith/tasks/correlate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/core/error.hpp"
#include "tomolith/io/output.hpp"

namespace tomolith {
namespace {

namespace fs = std::filesystem;

struct Inputs {
  std::shared_ptr<const Reader> references;
  std::shared_ptr<const Reader> stack;
  Shape shape;  ///< Of the references, with a volume as one frame.
  Index images = 0;
  Array<float> mask;
};

void check_choices(const CorrelateOptions& o) {
  const auto refuse_if = [](bool holds, const char* message) {
    if (holds) throw InputError(message);
  };
  const AlignImagesOptions& a = o.alignment;
  refuse_if(o.invert_mask && o.mask.empty(), "--invert-mask needs --mask");
  refuse_if(!o.align && (!o.aligned_stack.empty() || !o.average.empty()),
            "--aligned-stack and --average need --align");
  refuse_if(!o.align && (a.motion != Freedom::both || a.max_shift || a.max_angle || a.fill),
            "--motion, --max-shift, --max-angle and --fill need --align");
  refuse_if(o.align && o.volumes, "--align takes images, not --volumes");
  refuse_if(o.align && o.best, "--align takes one reference, so leave out --best");
  refuse_if(o.align && (o.no_normalize || o.dtype == DataType::float64),
            "--align gives normalised scores in float32, so leave out --no-normalize and --dtype");
}

template <class T>
Array<T> read_whole(const Device& host, const Reader& reader, Shape shape) {
  Array<T> all(host, shape);
  read_frames(reader, 0, all.part(0, reader.info().shape));
  return all;
}

Inputs open_inputs(const Device& host, const fs::path& reference, const fs::path& stack,
                   const CorrelateOptions& options, Monitor& monitor) {
  Inputs in{open_stack(reference, options.reference_dataset), open_stack(stack, options.dataset)};
  for (const auto& reader : {in.references, in.stack}) {
    for (const std::string& note : reader->notes()) monitor.note(note);
  }
  const Shape given = in.references->info().shape;
  const Shape frames = in.stack->info().shape;
  if (frames.y != given.y || frames.x != given.x) {
    throw InputError(fmt::format("the images in {} are {} x {}, but the reference in {} is {} x {}",
                                 stack.string(), frames.y, frames.x, reference.string(), given.y, given.x));
  }
  const Index depth = options.volumes ? given.z : 1;
  if (frames.z % depth != 0) {
    throw InputError(fmt::format("the {} slices in {} are no whole count of volumes of {}", frames.z,
                                 stack.string(), depth));
  }
  in.shape = {given.z / depth, given.y * depth, given.x};
  in.images = frames.z / depth;
  if (options.align && given.z > 1)
    throw InputError(
        fmt::format("{} holds {} images, but --align takes one reference", reference.string(), given.z));
  if (options.mask.empty()) return in;

  const auto mask = open_stack(options.mask);
  if (const Shape wanted{depth, given.y, given.x}; mask->info().shape != wanted) {
    throw InputError(fmt::format("the mask in {} is {}, but the reference needs {}", options.mask,
                                 to_string(mask->info().shape), to_string(wanted)));
  }
  in.mask = read_whole<float>(host, *mask, {1, in.shape.y, in.shape.x});
  if (options.invert_mask) {
    for (float& value : std::span(in.mask.data(), in.mask.size()))
      value = std::isnan(value) ? value : value == 0 ? 1 : 0;
  }
  return in;
}

template <class T>
void score(const Device& host, const Device& device, const Inputs& in, const CorrelateOptions& options,
           CorrelateReport& report, Monitor& monitor) {
  const Index columns = std::min(options.best.value_or(in.shape.z), in.shape.z);
  const Correlator<T> correlator = load_correlator<T>(device, read_whole<T>(host, *in.references, in.shape),
                                                      in.mask, !options.no_normalize, options.resources);
  const Array<T> scores(host, {1, in.images, columns});
  report.indices.resize(options.best ? scores.size() : 0);
  score_images<T>(correlator, in.stack, scores,
                  {host, report.indices.data(), {1, 1, std::ssize(report.indices)}}, options.resources,
                  monitor);
  report.scores.assign(scores.data(), scores.data() + scores.size());
  warn_of_images(
      monitor, in.images, [&](Index k) { return std::isnan(report.scores[k * columns]); },
      "not finite, and so without a score");
}

/// The report's numbers for one image, and their names.
struct Row {
  std::vector<std::string> names;
  std::vector<double> values;
};

Row row_of(const CorrelateReport& report, Index image, bool named) {
  if (!report.matches.empty()) {
    const Match& match = report.matches[image];
    return {{"score", "shift_x", "shift_y", "angle", "uncertainty"},
            {match.score, match.motion.x, match.motion.y, match.motion.angle * 180 / std::numbers::pi,
             match.uncertainty}};
  }
  Row row;
  const Index columns = report.columns();
  for (Index k = 0; k < columns; ++k) {
    const auto add = [&](const char* name, double value) {
      if (named) row.names.push_back(columns == 1 ? name : fmt::format("{}_{}", name, k));
      row.values.push_back(value);
    };
    if (!report.indices.empty()) add("reference", report.indices[image * columns + k]);
    add("score", report.scores[image * columns + k]);
  }
  return row;
}

/// The table, as text or as an image of float64. It is opened first, so that a bad name costs no work.
class TableFile {
 public:
  TableFile(const OutputOptions& output, Index rows, Index columns, const Metadata& metadata) {
    if (const std::string ending = io::extension_of(output.path); ending == ".csv" || ending == ".txt") {
      text_.emplace(output.path, 0, output.overwrite);
    } else if (!output.path.empty()) {
      image_ = create_stack(output.path, {{1, rows, columns}, DataType::float64, metadata},
                            {.overwrite = output.overwrite});
    }
  }

  void write(const CorrelateReport& report) {
    if (text_) {
      const std::string text = report.csv();
      io::require_allowed_size(text_->file().name(), std::ssize(text));
      text_->file().write(0, std::ssize(text), text.data());
      text_->commit();
    } else if (image_) {
      std::vector<double> values;
      for (Index k = 0; k < report.images; ++k)
        std::ranges::copy(row_of(report, k, false).values, std::back_inserter(values));
      image_->write(0, 1, reinterpret_cast<const std::byte*>(values.data()));
      image_->commit();
    }
  }

 private:
  std::optional<io::Output> text_;
  std::unique_ptr<Writer> image_;
};

void write_frames(Writer& writer, Index first, const View<const float>& frames) {
  stream_out(frames.as<const std::byte>(), [&](Index start, Index count, const std::byte* host) {
    writer.write(first + start, count, host);
  });
}

}  // namespace

void CorrelateOptions::declare(Options& options) {
  options.group("Input");
  options.add("dataset", dataset, codec::text("PATH"), "The stack, in a file of several arrays");
  options.add("reference-dataset", reference_dataset, codec::text("PATH"), "The reference, in such a file");
  options.add("volumes", volumes, codec::flag(),
              "The reference is one volume, and the stack holds such volumes one after another");
  options.add("mask", mask, codec::text("FILE"), "Use only the pixels where this image is not 0");
  options.add("invert-mask", invert_mask, codec::flag(), "Use those where it is 0");
  options.group("Scores");
  options.add("no-normalize", no_normalize, codec::flag(),
              "The mean of the products, not Pearson's coefficient");
  options.add("dtype", dtype,
              codec::choice<DataType>({{"float32", DataType::float32}, {"float64", DataType::float64}}),
              "What to compute in (default: float32 if that holds the stack exactly)");
  options
      .add("best", best, codec::integer(1, Correlator<float>::most_matches),
           "List only so many references for each image, the best first")
      .aliases = {"top"};
  options.group("Alignment");
  options.add("align", align, codec::flag(), "Find how each image has moved, and score it there");
  alignment.declare(options);
  options.add("aligned-stack", aligned_stack, codec::text("FILE"),
              "Write the images, moved back onto the reference");
  options.add("average", average, codec::text("FILE"), "Write the mean of those");
  options.group("Resources");
  resources.declare(options);
}

std::string CorrelateReport::csv() const {
  std::string text = "image";
  for (const std::string& name : row_of(*this, 0, true).names) text += "," + name;
  for (Index k = 0; k < images; ++k) {
    fmt::format_to(std::back_inserter(text), "\n{}", k);
    for (const double value : row_of(*this, k, false).values)
      fmt::format_to(std::back_inserter(text), ",{:.{}g}", value, type == DataType::float64 ? 17 : 8);
  }
  return text + "\n";
}

CorrelateReport correlate(const fs::path& reference, const fs::path& stack, const CorrelateOptions& options,
                          const OutputOptions& output, Monitor& monitor) {
  CorrelateOptions used = validated(options);
  check_choices(options);
  io::require_distinct({reference, stack, options.mask},
                       {output.path, options.aligned_stack, options.average});
  const Device host = Device::cpu(options.resources.threads);
  const Inputs in = open_inputs(host, reference, stack, options, monitor);

  const Metadata record{.settings = settings_of("correlate", Options(&used))};
  const Index columns = options.align  ? 5
                        : options.best ? 2 * std::min(*options.best, in.shape.z)
                                       : in.shape.z;
  TableFile table(output, in.images, columns, record);
  const auto create = [&](const std::string& path, Index count, Metadata metadata) {
    metadata.settings = record.settings;
    return path.empty() ? nullptr
                        : create_stack(path, {{count, in.shape.y, in.shape.x}, DataType::float32, metadata},
                                       {.overwrite = output.overwrite});
  };
  const Metadata& known = in.stack->info().metadata;
  const std::unique_ptr<Writer> aligned = create(options.aligned_stack, in.images, known);
  const std::unique_ptr<Writer> average = create(options.average, 1, {known.voxel_size, known.pixel_size});

  const Device device = Device::open(options.resources);
  const DataType stored = in.stack->info().type;
  const bool is_wide = !options.align && size_of(stored) >= 4 && stored != DataType::float32;
  CorrelateReport report{device.info().name, in.images, in.shape.z,
                         options.dtype.value_or(is_wide ? DataType::float64 : DataType::float32)};
  if (options.align) {
    AlignedSinks sinks;
    if (aligned)
      sinks.aligned = [&](Index first, const View<const float>& frames) {
        write_frames(*aligned, first, frames);
      };
    if (average) sinks.average = [&](const View<const float>& mean) { write_frames(*average, 0, mean); };
    report.matches = align_images(device, read_whole<float>(host, *in.references, in.shape), in.mask,
                                  in.stack, options.alignment, sinks, options.resources, monitor);
    report.scores.resize(in.images);
    std::ranges::transform(report.matches, report.scores.begin(), &Match::score);
  } else {
    (report.type == DataType::float64 ? score<double> : score<float>)(host, device, in, options, report,
                                                                      monitor);
  }
  if (aligned) aligned->commit();
  if (average) average->commit();
  table.write(report);
  return report;
}

}  // namespace tomolith
