// A TIFF is laid out as ImageJ expects it: the frames back to back, and the directories after them.
// Every frame's place is then known at once, so that threads write in any order and straight from their
// buffers.
#include <fmt/format.h>
#include <sys/stat.h>
#include <tiffio.h>

#include "tomolith/core/error.hpp"
#include "tomolith/core/version.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/io/samples.hpp"
#include "tomolith/io/tiff.hpp"

namespace tomolith::io {
namespace {

/// Frames that start on a page fill whole pages of the kernel's cache.
constexpr Index first_frame = 4096;

std::string imagej_description(const StackInfo& info) {
  const Metadata& metadata = info.metadata;
  std::string text = fmt::format("ImageJ=1.11a\nimages={0}\nslices={0}\n", info.shape.z);
  if (metadata.voxel_size || metadata.pixel_size) text += "unit=um\n";
  if (metadata.voxel_size) text += fmt::format("spacing={:.15g}\n", 1e3 * metadata.voxel_size->front());
  return text + fmt::format("loop=false\ntomolith={}\n", to_record(metadata));
}

/// No less than what a file takes beside its samples.
Index overhead(Index frames, const std::string& description) {
  return first_frame + 512 * frames + std::ssize(description);
}

void write_directories(const File& file, const StackInfo& info, const std::string& description) {
  const Index frame_bytes = bytes_of(info) / info.shape.z;
  const bool big = bytes_of(info) + overhead(info.shape.z, description) >= Index{1} << 32;
  Tiff tiff(file, big ? "w8" : "w", first_frame + bytes_of(info));
  const auto set = [&](std::uint32_t tag, auto value) {
    tiff.check(TIFFSetField(tiff.get(), tag, value) == 1);
  };
  const char kind = kind_of(info.type);
  const auto& [voxel_size, pixel_size] = std::tie(info.metadata.voxel_size, info.metadata.pixel_size);
  for (Index frame = 0; frame < info.shape.z; ++frame) {
    set(TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(info.shape.x));
    set(TIFFTAG_IMAGELENGTH, static_cast<std::uint32_t>(info.shape.y));
    set(TIFFTAG_ROWSPERSTRIP, static_cast<std::uint32_t>(info.shape.y));
    set(TIFFTAG_SAMPLESPERPIXEL, 1);
    set(TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * size_of(info.type)));
    set(TIFFTAG_SAMPLEFORMAT, kind == 'f'   ? SAMPLEFORMAT_IEEEFP
                              : kind == 'i' ? SAMPLEFORMAT_INT
                                            : SAMPLEFORMAT_UINT);
    set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    set(TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE);
    // Pixels per micrometre, the unit that the description names.
    set(TIFFTAG_XRESOLUTION, 1e-3 / (voxel_size ? (*voxel_size)[2] : pixel_size.value_or(1e-3)));
    set(TIFFTAG_YRESOLUTION, 1e-3 / (voxel_size ? (*voxel_size)[1] : pixel_size.value_or(1e-3)));
    if (frame == 0) {
      set(TIFFTAG_IMAGEDESCRIPTION, description.c_str());
      set(TIFFTAG_SOFTWARE, fmt::format("Tomolith {}", version()).c_str());
    }
    tiff.reserve_strip(first_frame + frame * frame_bytes, frame_bytes);
    tiff.check(TIFFWriteDirectory(tiff.get()) == 1);
  }
}

/// Slices wait in a hidden folder, under names without their extension, until all are written.
class FolderWriter final : public FrameWriter {
 public:
  FolderWriter(const Path& path, const StackInfo& info, WriterOptions options)
      : FrameWriter(path, info),
        folder_(std::filesystem::absolute(path)),
        options_(std::move(options)),
        count_(info.shape.z),
        slice_{{1, info.shape.y, info.shape.x}, info.type, info.metadata},
        lists_(take_lists(slice_.metadata, count_)),
        description_(imagej_description(slice_)),
        existed_(folder_exists(path)),
        staging_(existed_ ? path : path.parent_path(), path,
                 count_ * (frame_bytes() + overhead(1, description_))) {
    require_allowed_size(path, frame_bytes() + overhead(1, description_));
    require_vacant_slices();
    if (mkdir(staging_.path().c_str(), 0777) != 0) fail_writing(path, errno);
  }

 private:
  /// Each slice gets its own angle and dose, so that partial runs fit together.
  static Metadata take_lists(Metadata& metadata, Index count) {
    Metadata lists;
    const auto take = [&](auto& from, auto& to) {
      if (std::ssize(from) == count) from.swap(to);
    };
    each_view_list(take, metadata, lists);
    return lists;
  }

  static bool folder_exists(const Path& path) {
    std::error_code ignored;
    const auto status = std::filesystem::status(path, ignored);
    if (exists(status) && !is_directory(status)) {
      throw FileError(fmt::format(
          "{} is a file, but a name without an extension is a folder of slices; choose another name",
          path.string()));
    }
    return exists(status);
  }

  std::string name(Index frame) const {
    return fmt::format("slice_{:05}.tif", options_.first_number + frame * options_.number_step);
  }
  Path staged(Index frame) const { return staging_.path() / fmt::format("{}.partial", frame); }

  void require_vacant_slices() const {
    for (Index frame = 0; frame < count_; ++frame) require_vacant(folder_ / name(frame), options_.overwrite);
  }

  void store(Index first, Index count, const std::byte* samples) override {
    for (Index frame = first; frame < first + count; ++frame, samples += frame_bytes()) {
      // A frame may be written again, as after a failure.
      std::remove(staged(frame).c_str());
      File file = File::create(staged(frame), target() / name(frame));
      file.write(first_frame, frame_bytes(), samples);
      StackInfo slice = slice_;
      const auto pick = [&](const auto& all, auto& own) {
        if (!all.empty()) own = {all[frame]};
      };
      each_view_list(pick, lists_, slice.metadata);
      write_directories(file, slice, imagej_description(slice));
      file.close();
    }
  }

  void finish() override {
    require_vacant_slices();
    const Path& staging = staging_.path();
    for (Index frame = 0; frame < count_; ++frame)
      move_into_place(staged(frame), staging / name(frame), true);
    // A new folder appears in one step, unless another run has made it meanwhile.
    if (!existed_ && move_into_place(staging, folder_, false)) return;
    for (Index frame = 0; frame < count_; ++frame) {
      if (!move_into_place(staging / name(frame), folder_ / name(frame), options_.overwrite))
        fail_existing(folder_ / name(frame));
    }
  }

  Path folder_;
  WriterOptions options_;
  Index count_;
  StackInfo slice_;
  Metadata lists_;
  std::string description_;
  bool existed_;
  Temporary staging_;
};

}  // namespace

std::unique_ptr<Writer> create_tiff(const Path& path, const StackInfo& info, const WriterOptions& options) {
  const std::string description = imagej_description(info);
  return contiguous_writer(path, info, options.overwrite, overhead(info.shape.z, description),
                           [&](const Output& output) {
                             write_directories(output.file(), info, description);
                             return first_frame;
                           });
}

std::unique_ptr<Writer> create_tiff_folder(const Path& path, const StackInfo& info,
                                           const WriterOptions& options) {
  if (options.first_number < 0 || options.number_step < 1) {
    throw InputError(fmt::format("slices cannot be numbered from {} in steps of {}", options.first_number,
                                 options.number_step));
  }
  return std::make_unique<FolderWriter>(path.has_filename() ? path : path.parent_path(), info, options);
}

}  // namespace tomolith::io
