// Correlation, corners and warping as tasks.

#include "tomolith/align/aligner.hpp"
#include "tomolith/align/corners.hpp"
#include "tomolith/align/correlator.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/tasks/catalogue/catalogue.hpp"
#include "tomolith/tasks/warp.hpp"

namespace tomolith::catalogue {
namespace {

struct Reference {
  std::string path;

  void declare(Options& options) {
    options.add("reference", path, codec::text("FILE"), "What the images are compared with");
  }

  /// All its frames, which must be like the input's.
  std::vector<float> read(Inputs in, Context& context) const {
    if (path.empty()) throw InputError("it needs a reference");
    context.note_input(path);
    const auto stack = open_stack(path);
    const Shape shape = stack->info().shape;
    require_shape("the reference", {1, shape.y, shape.x}, real_shape(in, true));
    std::vector<float> frames(shape.size());
    stack->read_float(Range{0, shape.z}.indices(), {0, shape.y}, {0, shape.x}, frames.data());
    return frames;
  }
};

Stage correlating(const Reference& reference, Inputs in, Context& context) {
  const auto frames = std::make_shared<std::vector<float>>(reference.read(in, context));
  const Shape shape = in[0].batch(std::ssize(*frames) / in[0].shape.size());
  return {
      .out = {{1, 1, shape.z}},
      .step = [=](const Device& device) -> Step {
        return [correlator = Correlator<float>(to_device(device, *frames, shape))](
                   Batches from, const View<float>& out) { correlator.score(from[0], out); };
      },
      .memory = [shape](const Device&, Index batch) { return Correlator<float>::memory(shape, batch, {}); }};
}

Stage aligning(const Both<Reference, AlignerOptions>& options, Inputs in, Context& context) {
  const auto frame = std::make_shared<std::vector<float>>(options.read(in, context));
  const Shape shape = in[0].shape;
  if (std::ssize(*frame) != shape.size()) throw InputError("the reference must be one image");
  return {.out = {shape},
          .step = [=](const Device& device) -> Step {
            return [=, aligner = std::optional<Aligner>()](Batches from, const View<float>& out) mutable {
              if (!aligner) aligner.emplace(to_device(device, *frame, shape), out.shape().z, options);
              undo_motions(from[0], aligner->find(from[0]), out);
            };
          },
          .memory = [=](const Device&,
                        Index batch) { return Aligner::memory({batch, shape.y, shape.x}, options); }};
}

struct Warping {
  WarpFileOptions files;

  void declare(Options& options) {
    options.add("pins", files.pins, codec::text("FILE"), "Lines of source_x source_y target_x target_y");
    options.add("mask", files.mask, codec::text("FILE"), "Non-zero marks the object");
    files.warp.declare(options);
  }

  Stage prepare(Inputs in) const {
    if (files.pins.empty()) throw InputError("it needs pins");
    const auto read = std::make_shared<WarpFiles>(files, real_shape(in, true));
    return {{in[0].shape}, [read, options = files.warp](const Device& device) -> Step {
              return [warp = std::make_shared<Warp>(device, read->controls(), options)](
                         Batches from, const View<float>& out) { warp->draw(from[0], out); };
            }};
  }
};

}  // namespace

void add_image_tasks(Catalogue& all, const Setting& setting) {
  all.push_back(task_type<Reference>(
      {{"correlate"}, "For each image, a row of its scores against the references"},
      [setting](const Reference& reference, Inputs in) { return correlating(reference, in, *setting); }));
  all.push_back(task_type<Both<Reference, AlignerOptions>>(
      {{"align-images"}, "Each image moved back onto the reference"},
      [setting](const auto& options, Inputs in) { return aligning(options, in, *setting); }));
  all.push_back(task_type<SusanOptions>(
      {{"susan"}, "Each image's response to corners"}, [](const SusanOptions& options, Inputs in) {
        require_searchable(real_shape(in, true), {options});
        return stage_of({in[0].shape}, [options](Batches from, const View<float>& out) {
          susan_response(from[0], out, options);
        });
      }));
  all.push_back(task_type<Warping>({{"warp"}, "Each image warped as rigidly as possible"}));
}

}  // namespace tomolith::catalogue
