#include "tomolith/tasks/catalogue/files.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/io/numbered_files.hpp"
#include "tomolith/tasks/output_stack.hpp"

namespace tomolith::catalogue {
namespace {

struct Dummy {
  Shape shape{1, 1, 1};
  Index number = 1;
  double init = 0;

  void declare(Options& options) {
    options.add("width", shape.x, count_codec(), "Of an item");
    options.add("height", shape.y, count_codec(), "Of an item");
    options.add("depth", shape.z, count_codec(), "Of an item");
    options.add("number", number, count_codec(), "Of items");
    options.add("init", init, float_codec(), "Every value");
  }

  Stage prepare() const {
    const Items out{shape, number};
    return {.out = out, .task = [out, value = static_cast<float>(init)](Ports& ports, Index batch) {
              Batcher(ports, out, batch).put(out.count * out.shape.z, [&](Index, const View<float>& part) {
                fill(part, value);
              });
            }};
  }
};

}  // namespace

void Read::declare(Options& options) {
  options.add("path", path, codec::text("FILES"), "A file, folder or pattern, or FILE.h5:/dataset");
  options.add("start", start, count_codec(0), "The first frame").aliases = {"image-start"};
  options.add("number", number, count_codec(), "The most frames (default: all)");
  options.add("step", step, count_codec(), "Take every so many frames").aliases = {"image-step"};
  options.add("y", y, count_codec(0), "The first row");
  options.add("height", height, count_codec(), "The rows (default: the rest)");
}

Chosen Read::open(Files& files) const {
  if (path.empty()) throw InputError("it needs a path");
  std::error_code missing;
  const std::size_t colon = std::filesystem::exists(path, missing) ? std::string::npos : path.rfind(":/");
  files.note_input(path.substr(0, colon));
  const auto stack =
      open_stack(path.substr(0, colon), colon == std::string::npos ? "" : path.substr(colon + 1));
  for (const std::string& note : stack->notes()) files.monitor.note(note);
  const Shape shape = stack->info().shape;
  std::vector<Index> frames = Range{start, shape.z, step}.within(shape.z, "frames").indices();
  frames.resize(std::min(std::ssize(frames), number.value_or(shape.z)));
  return {stack, {frames, Range{y, height ? y + *height : shape.y}.within(shape.y, "rows"), {0, shape.x}}};
}

void Write::declare(Options& options) {
  options.add("filename", filename, codec::text("FILE"),
              "A stack, a folder, or a name with a counter such as out-%04i.tif");
  options.add("counter-start", first, count_codec(0), "The first file's number");
  options.add("counter-step", step, count_codec(), "From one file's number to the next");
  encoding.declare(options);
}

std::shared_ptr<Writer> Write::create(Files& files, const Items& items,
                                      const ResourceOptions& resources) const {
  if (filename.empty()) throw InputError("it needs a filename");
  const io::CountedName name(filename);
  files.note_output(name.at(first));
  const StackInfo info{files.written = items.batch(items.count), DataType::float32, items.metadata};
  if (name.counts()) {
    if (encoding.type || encoding.range)
      throw InputError("dtype and range need a stack or a folder, not a name with a counter");
    return io::create_numbered(name, info, {files.overwrite, first, step});
  }
  return std::make_shared<OutputStack>(
      OutputOptions{name.at(0), files.overwrite, encoding}, info,
      first == 0 && step == 1 ? items.numbering : WriterOptions{.first_number = first, .number_step = step},
      resources, files.monitor);
}

Stage reading(const Chosen& chosen) {
  const Shape shape = chosen.shape();
  const Index count = shape.z;
  const StackInfo& info = chosen.stack->info();
  return {.out = {{1, shape.y, shape.x}, count, false, shape == info.shape ? info.metadata : Metadata{}},
          .task = [stack = chosen.stack, count, region = chosen.region](Ports& ports, Index batch) {
            read_task(stack, DataType::float32, divide_up(count, batch), [&](Index i) {
              const auto first = region.frames.begin() + i * batch;
              return Region{{first, first + std::min(batch, count - i * batch)}, region.rows, region.columns};
            })(ports);
          }};
}

Stage writing(const std::shared_ptr<Writer>& writer, const Items& items) {
  return {.task = [writer, total = items.count * items.shape.z](Ports& ports,
                                                                Index) { write_task(*writer, total)(ports); },
          .commit = [writer] { writer->commit(); }};
}

void add_file_tasks(Catalogue& all, const Setting& setting) {
  all.push_back(
      task_type<Read>({{"read"}, "The frames of any stack", 0},
                      [setting](const Read& read, Inputs) { return reading(read.open(*setting)); }));
  all.push_back(task_type<Dummy>({{"dummy-data"}, "Constant items", 0},
                                 [](const Dummy& dummy, Inputs) { return dummy.prepare(); }));
  all.push_back(task_type<Write>({{"write"}, "All frames, by default as float32", 1, false},
                                 [setting](const Write& write, Inputs in) {
                                   return writing(write.create(*setting, in[0], setting->resources), in[0]);
                                 }));
  all.push_back(task_type({{"null"}, "Discards its input", 1, false}, [](NoProperties, Inputs) {
    return Stage{.task = [](Ports& ports, Index) {
      while (ports.pull() != nullptr) {
      }
    }};
  }));
}

}  // namespace tomolith::catalogue
