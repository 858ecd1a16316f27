#include "tomolith/io/numbered_files.hpp"

#include <fmt/format.h>

#include "tomolith/core/error.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/samples.hpp"

namespace tomolith::io {
namespace {

constexpr Index most_files = 1'000'000;

class NumberedWriter final : public FrameWriter {
 public:
  NumberedWriter(CountedName name, const StackInfo& info, WriterOptions options)
      : FrameWriter(name.at(options.first_number), info),
        name_(std::move(name)),
        options_(std::move(options)),
        count_(info.shape.z),
        frame_{
            {1, info.shape.y, info.shape.x}, info.type, {info.metadata.voxel_size, info.metadata.pixel_size}},
        hidden_(target().parent_path(), target(), bytes_of(info)) {
    for (Index frame = 0; frame < count_; ++frame) require_vacant(final_name(frame), options_.overwrite);
    std::filesystem::create_directory(hidden_.path());
  }

 private:
  Path final_name(Index frame) const {
    return name_.at(options_.first_number + frame * options_.number_step);
  }
  Path hidden_name(Index frame) const { return hidden_.path() / final_name(frame).filename(); }

  void store(Index first, Index count, const std::byte* samples) override {
    for (Index k = 0; k < count; ++k) {
      const std::unique_ptr<Writer> file = create_stack(hidden_name(first + k), frame_);
      file->write(0, 1, samples + k * frame_bytes());
      file->commit();
    }
  }

  void finish() override {
    for (Index frame = 0; frame < count_; ++frame) {
      if (!move_into_place(hidden_name(frame), final_name(frame), options_.overwrite))
        fail_existing(final_name(frame));
    }
  }

  CountedName name_;
  WriterOptions options_;
  Index count_;
  StackInfo frame_;
  Temporary hidden_;
};

}  // namespace

CountedName::CountedName(std::string_view pattern) {
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    std::string& text = counts() ? after_ : before_;
    if (pattern[at] != '%' || pattern.substr(at).starts_with("%%")) {
      text += pattern[at];
      at += pattern[at] == '%' ? 1 : 0;
      continue;
    }
    const std::size_t end = pattern.find_first_not_of("0123456789", at + 1);
    const std::string width(pattern.substr(at + 1, end - at - 1));
    const bool is_counter = end != std::string_view::npos && (pattern[end] == 'i' || pattern[end] == 'd') &&
                            (width.empty() || (width.size() == 2 && width[0] == '0'));
    if (!is_counter || counts() || pattern.find('/', at) != std::string_view::npos)
      throw InputError(fmt::format(
          "the name {} may hold one counter such as %04i, after its folders; write %% for a percent sign",
          pattern));
    digits_ = width.empty() ? 1 : std::stoi(width);
    at = end;
  }
}

Path CountedName::at(Index number) const {
  return digits_ ? fmt::format("{}{:0{}}{}", before_, number, *digits_, after_) : before_;
}

std::unique_ptr<Writer> create_numbered(const CountedName& name, const StackInfo& info,
                                        const WriterOptions& options) {
  if (info.shape.z > most_files)
    throw InputError(fmt::format("{} frames are too many for a file each", info.shape.z));
  if (!name.at(0).has_extension())
    throw InputError(fmt::format("the name {} needs an extension such as .tif", name.at(0).string()));
  return std::make_unique<NumberedWriter>(name, info, options);
}

}  // namespace tomolith::io
