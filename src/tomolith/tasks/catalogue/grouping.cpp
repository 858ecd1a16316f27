// Tasks that make other items from several, or several from one.

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/linalg/vector.hpp"
#include "tomolith/tasks/catalogue/catalogue.hpp"
#include "tomolith/tasks/catalogue/frames.hpp"
#include "tomolith/tasks/catalogue/grouping.kernel.hpp"
#include "tomolith/tasks/placement.hpp"

namespace tomolith::catalogue {
namespace {

constexpr int fold_median = -1;

/// The same frames as other items.
Stage regrouped(const Items& in, Index depth, Index repeats = 1) {
  Items out = repeats == 1 ? in : like(in);
  out.shape.z = depth;
  out.count = in.count * in.shape.z / depth * repeats;
  return {.out = out, .task = [out, repeats](Ports& ports, Index batch) {
            Batcher batcher(ports, out, batch);
            while (const Slab* slab = ports.pull()) {
              const Index run = repeats == 1 ? slab->shape.z : out.shape.z;
              for (Index k = 0; k < slab->shape.z / run * repeats; ++k)
                batcher.put(slab->floats().frames(k / repeats * run, run));
            }
          }};
}

/// `copies` of `factor` times the sum, least or greatest of all items.
Stage folded(const Items& in, int fold, double factor = 1, Index copies = 1) {
  const Items out{in.shape, copies, in.is_complex};
  return {.out = out, .task = [=](Ports& ports, Index batch) {
            const Device& device = ports.device();
            const Array<float> results(device, out.shape);
            const Array<float> carries(device, out.shape);
            for (bool is_first = true; const Slab* slab = ports.pull(); is_first = false) {
              launch(device, kernels::fold_items, {1, 1, results.size()}, results, carries,
                     slab->floats().on(device), results.size(), slab->shape.z / out.shape.z, is_first, fold);
            }
            combine<float>(results, factor, results, factor, carries);
            Batcher batcher(ports, out, batch);
            for (Index k = 0; k < copies; ++k) batcher.put(results);
          }};
}

/// Holds all frames of `in`, on the device if they take a quarter of its budget at most. Then calls
/// `use(ports, batch, frames)`.
template <class Use>
Stage holding(const Items& in, const Items& out, const Setting& setting, Use use) {
  const Shape whole = in.batch(in.count);
  const Index bytes = in.count * in.bytes();
  const auto stays = [=](const Device& device) { return bytes <= setting->resources.budget(device) / 4; };
  return {.out = out,
          .task =
              [=](Ports& ports, Index batch) {
                const Device& device = ports.device();
                const auto store = [&](Index size) { return make_scratch(device, setting->resources, size); };
                const Vector<float> frames(device, whole,
                                           stays(device) ? nullptr : std::make_shared<Spill>(0, store));
                for (Index first = 0; const Slab* slab = ports.pull(); first += slab->shape.z)
                  frames.write(first, 0, slab->floats().on(device));
                use(ports, batch, frames);
              },
          .memory =
              [=](const Device& device, Index batch) {
                return (stays(device) ? bytes : 0) + batch * whole.z * whole.x * Index{sizeof(float)};
              }};
}

/// Calls `use(first, rows)` for runs of `batch` rows of all frames.
void in_rows(const Vector<float>& frames, Index batch,
             const std::function<void(Index, const View<float>&)>& use) {
  const Shape whole = frames.shape();
  for (Index first = 0; first < whole.y; first += batch) {
    const Array<float> rows(frames.device(), {whole.z, std::min(batch, whole.y - first), whole.x});
    frames.read(0, first, rows);
    use(first, rows);
  }
}

struct Count {
  Index number = 1;

  void declare(Options& options) { options.add("number", number, count_codec(), "How many"); }
};

struct Flatten {
  int fold = fold_median;

  void declare(Options& options) {
    options.add("mode", fold,
                codec::choice_of({{"median", fold_median},
                                  {"min", dialect::fold_min},
                                  {"max", dialect::fold_max},
                                  {"sum", dialect::fold_sum}}),
                "Of each pixel. The median of an even count is the upper one");
  }

  Stage prepare(Inputs in, const Setting& setting) const {
    const Shape shape = real_shape(in, fold == fold_median);
    if (fold != fold_median) return folded(in[0], fold);
    return holding(in[0], {shape, 1}, setting,
                   [shape](Ports& ports, Index batch, const Vector<float>& frames) {
                     Slab out(ports.device(), shape);
                     in_rows(frames, batch, [&](Index first, const View<float>& rows) {
                       const Shape part{1, 1, rows.shape().frame_size()};
                       launch(ports.device(), kernels::median_of_items, part,
                              out.floats().part(first * shape.x, part), rows, part.x, rows.shape().z);
                     });
                     ports.push(std::move(out));
                   });
  }
};

struct Sinograms {
  std::optional<Index> number;

  void declare(Options& options) {
    options.add("number", number, count_codec(),
                "Of projections, which is checked (default: as many as there are)");
  }

  Stage prepare(Inputs in, const Setting& setting) const {
    const Shape shape = real_shape(in, true);
    if (number && *number != in[0].count)
      throw InputError(fmt::format("number is {}, but there are {} projections", *number, in[0].count));
    return holding(in[0], {{1, in[0].count, shape.x}, shape.y}, setting,
                   [](Ports& ports, Index batch, const Vector<float>& frames) {
                     in_rows(frames, batch, [&](Index, const View<float>& rows) {
                       Slab out(ports.device(), {rows.shape().y, rows.shape().z, rows.shape().x});
                       swap_frames_and_rows(rows, out.floats());
                       ports.push(std::move(out));
                     });
                   });
  }
};

}  // namespace

void add_grouping_tasks(Catalogue& all, const Setting& setting) {
  all.push_back(task_type<Count>(
      {{"average"}, "The mean of all items, any number of times"}, [](Count copies, Inputs in) {
        return folded(in[0], dialect::fold_sum, 1 / static_cast<double>(in[0].count), copies.number);
      }));
  all.push_back(
      task_type<Flatten>({{"flatten", "flatten-inplace"}, "One item from all"},
                         [setting](Flatten flatten, Inputs in) { return flatten.prepare(in, setting); }));
  all.push_back(
      task_type<Count>({{"stack"}, "Volumes of a number of images each"}, [](Count depth, Inputs in) {
        if (in[0].shape.z > 1 || in[0].count % depth.number != 0)
          throw InputError(fmt::format("{} items of {} make no whole volumes of {} images", in[0].count,
                                       to_string(in[0].shape), depth.number));
        return regrouped(in[0], depth.number);
      }));
  all.push_back(task_type({{"slice"}, "The images of each volume"},
                          [](NoProperties, Inputs in) { return regrouped(in[0], 1); }));
  all.push_back(task_type<Count>({{"loop"}, "Each item a number of times"}, [](Count repeats, Inputs in) {
    if (in[0].count > INT32_MAX) throw InputError("it repeats at most 2^31 items");
    return regrouped(in[0], in[0].shape.z, repeats.number);
  }));
  all.push_back(task_type<Sinograms>(
      {{"transpose-projections"}, "A sinogram for each row of the projections"},
      [setting](Sinograms sinograms, Inputs in) { return sinograms.prepare(in, setting); }));
}

}  // namespace tomolith::catalogue
