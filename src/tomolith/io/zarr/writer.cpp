// OME-Zarr 0.4, on Zarr 2, which the most viewers read. Chunks are not compressed, so each frame has a known
// place in them, and threads write in any order without holding frames back.
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cerrno>
#include <cmath>
#include <cstdio>
#include <mutex>

#include "tomolith/io/chunks.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/io/samples.hpp"
#include "tomolith/io/zarr/zarr.hpp"

namespace tomolith::io::zarr {
namespace {

namespace fs = std::filesystem;

constexpr Shape largest_chunk{32, 256, 256};
/// Resolutions are halved until no side is longer.
constexpr Index coarsest_side = 32;

struct Level {
  Level(Shape its_shape, Shape its_step)
      : shape(its_shape),
        step(its_step),
        counts(chunk_counts(shape, largest_chunk)),
        chunk(chunk_counts(shape, counts)),
        written(shape.z) {}

  Shape shape;
  Shape step;  ///< In voxels of the finest level.
  Shape counts;
  Shape chunk;  ///< As even as can be, since those at the edges are padded.
  std::vector<bool> written;
};

std::vector<Level> levels_of(const StackInfo& info) {
  std::vector<Level> levels{{info.shape, {1, 1, 1}}};
  // Means of several views would show nothing.
  while (info.metadata.angles.empty()) {
    const Shape shape = levels.back().shape;
    const Shape step = levels.back().step;
    if (std::max({shape.z, shape.y, shape.x}) <= coarsest_side) break;
    const Shape halved{std::min<Index>(shape.z, 2), std::min<Index>(shape.y, 2), std::min<Index>(shape.x, 2)};
    levels.emplace_back(chunk_counts(shape, halved),
                        Shape{step.z * halved.z, step.y * halved.y, step.x * halved.x});
  }
  return levels;
}

Index bytes_in(const std::vector<Level>& levels, DataType type) {
  constexpr Index block = 4096;
  Index bytes = 0;
  for (const Level& level : levels)
    bytes += level.counts.size() * (level.chunk.size() * size_of(type) + block);
  return bytes;
}

std::string array_json(const Level& level, DataType type) {
  return fmt::format(
      R"({{"zarr_format": 2, "shape": [{}, {}, {}], "chunks": [{}, {}, {}], "dtype": "{}{}{}", "compressor": null, )"
      R"("filters": null, "fill_value": 0, "order": "C", "dimension_separator": "/"}})",
      level.shape.z, level.shape.y, level.shape.x, level.chunk.z, level.chunk.y, level.chunk.x,
      size_of(type) == 1 ? '|' : '<', kind_of(type), size_of(type));
}

std::string attributes_json(const std::vector<Level>& levels, const Metadata& metadata) {
  std::array<std::optional<double>, 3> sizes{std::nullopt, metadata.pixel_size, metadata.pixel_size};
  if (metadata.voxel_size) std::ranges::copy(*metadata.voxel_size, sizes.begin());
  std::vector<std::string> axes(3);
  for (int i = 0; i < 3; ++i)
    axes[i] = fmt::format(R"({{"name": "{}", "type": "space"{}}})", "zyx"[i],
                          sizes[i] ? R"(, "unit": "micrometer")" : "");
  std::vector<std::string> datasets;
  for (const Level& level : levels) {
    std::array scale{1.0 * level.step.z, 1.0 * level.step.y, 1.0 * level.step.x};
    std::array<double, 3> shift{};
    for (int i = 0; i < 3; ++i) {
      const double finest = sizes[i] ? 1e3 * *sizes[i] : 1;
      shift[i] = (scale[i] - 1) / 2 * finest;  // A mean lies at the middle of its voxels.
      scale[i] *= finest;
    }
    datasets.push_back(fmt::format(
        R"({{"path": "{}", "coordinateTransformations": [{{"type": "scale", "scale": [{:.15g}]}}, )"
        R"({{"type": "translation", "translation": [{:.15g}]}}]}})",
        datasets.size(), fmt::join(scale, ", "), fmt::join(shift, ", ")));
  }
  return fmt::format(
      R"({{"multiscales": [{{"version": "0.4", "name": "stack", "type": "mean", "axes": [{}], "datasets": [{}]}}], "tomolith": {}}})",
      fmt::join(axes, ", "), fmt::join(datasets, ", "), to_record(metadata));
}

/// The means of up to 2 x 2 x 2 samples of two frames, which may be the same one.
template <class T>
void halve(const T* first, const T* second, Shape shape, T* out) {
  for (Index y = 0; y < shape.y; y += 2) {
    const Index below = std::min(y + 1, shape.y - 1);
    for (Index x = 0; x < shape.x; x += 2) {
      const Index right = std::min(x + 1, shape.x - 1);
      // Only this holds the mean of 64-bit integers.
      std::conditional_t<std::is_integral_v<T> && sizeof(T) == 8, long double, double> sum = 0;
      for (const Index at :
           {y * shape.x + x, y * shape.x + right, below * shape.x + x, below * shape.x + right}) {
        sum += first[at];
        sum += second[at];
      }
      *out++ = static_cast<T>(std::is_integral_v<T> ? std::rint(sum / 8) : sum / 8);
    }
  }
}

void require_replaceable(const Path& path, bool overwrite) {
  std::error_code ignored;
  if (!fs::exists(fs::symlink_status(path, ignored))) return;
  // Replacing it deletes all that is in it.
  if (!is_store(path) && !(fs::is_directory(path, ignored) && fs::is_empty(path, ignored)))
    throw FileError(fmt::format("{} exists and is no Zarr store; choose another name", path.string()));
  if (!overwrite) fail_existing(path);
}

class PyramidWriter final : public FrameWriter {
 public:
  PyramidWriter(const Path& path, const StackInfo& info, bool overwrite)
      : FrameWriter(path, info),
        store_(fs::absolute(path)),
        overwrite_(overwrite),
        type_(info.type),
        levels_(levels_of(info)),
        staging_(path.parent_path(), path, bytes_in(levels_, type_)) {
    require_allowed_size(path, levels_.front().chunk.size() * size_of(type_));
    for (std::size_t i = 0; i < levels_.size(); ++i) {
      const Shape counts = levels_[i].counts;
      for (Index row = 0; row < counts.z * counts.y; ++row) {
        std::error_code failure;
        fs::create_directories(staging_.path() / fmt::format("{}/{}/{}", i, row / counts.y, row % counts.y),
                               failure);
        if (failure) fail_writing(path, failure.value());
      }
      put_text(fmt::format("{}/.zarray", i), array_json(levels_[i], type_));
    }
    put_text(".zgroup", R"({"zarr_format": 2})");
    put_text(".zattrs", attributes_json(levels_, info.metadata));
  }

 private:
  File open_staged(const std::string& name) const {
    const int descriptor = ::open((staging_.path() / name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0) fail_writing(target(), errno);
    return {descriptor, target()};
  }

  void put_text(const std::string& name, const std::string& text) const {
    File file = open_staged(name);
    file.write(0, std::ssize(text), text.data());
    file.close();
  }

  /// Calls `move(file, offset, piece)` for each chunk that has a part of a frame, which is at `samples`.
  template <class Move>
  void each_tile(std::size_t number, Index frame, std::byte* samples, const Move& move) const {
    const Level& level = levels_[number];
    const Tiling tiling{level.chunk.y, level.chunk.x, level.counts.x, size_of(type_)};
    tiling.each_piece({0, level.shape.y}, {0, level.shape.x}, samples, [&](Index block, const Piece& piece) {
      File file = open_staged(fmt::format("{}/{}/{}/{}", number, frame / level.chunk.z, block / tiling.across,
                                          block % tiling.across));
      move(file, frame % level.chunk.z * tiling.block_bytes(), piece);
      file.close();
    });
  }

  void put(std::size_t number, Index frame, const std::byte* samples) {
    Level& level = levels_[number];
    const Index tile_bytes = level.chunk.frame_size() * size_of(type_);
    // The last frame also pads its chunks.
    const Index tiles = frame == level.shape.z - 1 ? level.chunk.z - frame % level.chunk.z : 1;
    std::vector<std::byte> tile(tiles * tile_bytes);
    each_tile(
        number, frame, const_cast<std::byte*>(samples),
        [&](const File& file, Index offset, const Piece& piece) {
          if (piece.rows * piece.width < tile_bytes) std::fill_n(tile.begin(), tile_bytes, std::byte{});
          Piece{0, piece.to_pitch, tile.data(), piece.from_pitch, piece.rows, piece.width}.copy(piece.to);
          file.write(offset, std::ssize(tile), tile.data());
        });
    if (number + 1 == levels_.size()) return;

    // Whoever writes the second frame of a pair reads the first one back, and makes their mean.
    const Index partner = std::min(frame ^ 1, level.shape.z - 1);
    {
      const std::scoped_lock lock(mutex_);
      level.written[frame] = true;
      if (!level.written[partner]) return;
    }
    const auto other = scratch(level.shape.frame_size() * size_of(type_));
    each_tile(number, partner, other.get(),
              [](const File& file, Index offset, const Piece& piece) { piece.read(file, offset); });
    const auto mean = scratch(levels_[number + 1].shape.frame_size() * size_of(type_));
    visit(type_, [&]<class T>(T) {
      const auto* own = reinterpret_cast<const T*>(samples);
      const auto* read = reinterpret_cast<const T*>(other.get());
      // In a fixed order, so that the sums do not depend on who came second.
      halve(frame < partner ? own : read, frame < partner ? read : own, level.shape,
            reinterpret_cast<T*>(mean.get()));
    });
    put(number + 1, frame / 2, mean.get());
  }

  void store(Index first, Index count, const std::byte* samples) override {
    for (Index k = 0; k < count; ++k) put(0, first + k, samples + k * frame_bytes());
  }

  void finish() override {
    require_replaceable(store_, overwrite_);
    const Temporary old(store_.parent_path(), target(), 0);
    if (std::error_code ignored; fs::exists(store_, ignored)) move_into_place(store_, old.path(), true);
    try {
      if (!move_into_place(staging_.path(), store_, false)) fail_existing(target());
    } catch (...) {
      std::rename(old.path().c_str(), store_.c_str());
      throw;
    }
  }

  Path store_;
  bool overwrite_;
  DataType type_;
  std::vector<Level> levels_;
  Temporary staging_;
  std::mutex mutex_;
};

}  // namespace

std::unique_ptr<Writer> create(const Path& path, const StackInfo& info, const WriterOptions& options) {
  const Path store = path.has_filename() ? path : path.parent_path();
  require_replaceable(store, options.overwrite);
  return std::make_unique<PyramidWriter>(store, info, options.overwrite);
}

}  // namespace tomolith::io::zarr
