// Whole .npy arrays, alone or in the zip archives that numpy.savez and scipy.sparse.save_npz write.
#include <fmt/format.h>
#include <zip.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/io/npy.hpp"
#include "tomolith/io/samples.hpp"
#include "tomolith/io/variable.hpp"

namespace tomolith::io {
namespace {

Variable listed_as(const std::string& name, const NpyLayout& layout) {
  return {name, layout.extents, {layout.fortran_order ? Storage::dense_columns : Storage::dense_rows}};
}

/// From an .npy stream of `size` bytes. `read(count, out)` gets those after the header.
Numbers read_values(const Path& path, const NpyLayout& layout, Index size,
                    const std::function<void(Index, std::byte*)>& read) {
  const Index parts = layout.is_complex ? 2 : 1;
  if (layout.start > size) fail_damaged(path, "it ends inside a header");
  const Index count =
      checked_count(path, layout.extents, (size - layout.start) / (parts * size_of(layout.type)));
  const auto [numbers, bytes] = allocate_numbers(path, layout.type, count, layout.is_complex);
  read(count * parts * size_of(layout.type), bytes);
  if (layout.big_endian) swap_bytes(bytes, count * parts, layout.type);
  return numbers;
}

class Archive {
 public:
  explicit Archive(const Path& path)
      : path_(path),
        size_(File(path).size()),
        zip_(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    if (!zip_) fail_damaged(path, "it is no whole zip archive");
  }

  bool has(const std::string& name) const {
    return zip_name_locate(zip_.get(), (name + ".npy").c_str(), 0) >= 0;
  }

  /// The arrays of numbers.
  std::vector<Variable> list() const {
    std::vector<Variable> listed;
    for (Index i = 0; i < zip_get_num_entries(zip_.get(), 0); ++i) {
      const char* member = zip_get_name(zip_.get(), i, 0);
      if (member == nullptr || !std::string_view(member).ends_with(".npy")) continue;
      const std::string name(member, std::string_view(member).size() - 4);
      const std::string start = start_of(name);
      try {
        listed.push_back(listed_as(name, parse_npy_header(path_, start)));
      } catch (const FileError&) {
        continue;  // Strings and objects may stand beside the numbers.
      }
    }
    return listed;
  }

  std::string start_of(const std::string& name) const {
    std::string start(std::min(size_of_member(name), longest_npy_header), '\0');
    read(open(name).get(), std::ssize(start), start.data());
    return start;
  }

  Numbers numbers(const std::string& name) const {
    const NpyLayout layout = parse_npy_header(path_, start_of(name));
    if (layout.start > longest_npy_header)
      fail_damaged(path_, fmt::format("the header of '{}' is too long", name));
    return read_values(path_, layout, size_of_member(name), [&](Index count, std::byte* out) {
      const Member member = open(name);
      const auto header = scratch(layout.start);
      read(member.get(), layout.start, header.get());
      read(member.get(), count, out);
      // The checksum is compared on reaching the end.
      if (zip_fread(member.get(), header.get(), 1) != 0)
        fail_damaged(path_, fmt::format("'{}' fails its checksum", name));
    });
  }

 private:
  using Member = std::unique_ptr<zip_file_t, int (*)(zip_file_t*)>;

  Index size_of_member(const std::string& name) const {
    zip_stat_t status{};
    if (zip_stat(zip_.get(), (name + ".npy").c_str(), 0, &status) != 0)
      fail_damaged(path_, fmt::format("it has no array '{}'", name));
    if (std::cmp_greater(status.size, size_ * (status.comp_method == ZIP_CM_STORE ? 1 : most_inflation)))
      fail_damaged(path_,
                   fmt::format("it promises {} bytes for '{}', which it cannot hold", status.size, name));
    return static_cast<Index>(status.size);
  }

  Member open(const std::string& name) const {
    Member member(zip_fopen(zip_.get(), (name + ".npy").c_str(), 0), zip_fclose);
    if (!member) fail_damaged(path_, lower_case(zip_strerror(zip_.get())));
    return member;
  }

  void read(zip_file_t* member, Index count, void* out) const {
    constexpr Index most_at_once = Index{1} << 28;
    for (Index done = 0; done < count;) {
      const Index moved =
          zip_fread(member, static_cast<char*>(out) + done, std::min(most_at_once, count - done));
      if (moved <= 0) fail_damaged(path_, "an array in it cannot be unpacked");
      done += moved;
    }
  }

  Path path_;
  Index size_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_;
};

Variable read_sparse(const Path& path, const Archive& archive) {
  // The format is a string of bytes or of UTF-32, after the header's one line end.
  std::string format = archive.start_of("format");
  std::erase(format.erase(0, format.rfind('\n') + 1), '\0');
  if (format != "csr" && format != "csc" && format != "coo") {
    throw FileError(fmt::format("{} holds a sparse matrix in the format '{:.8}'; save it after .tocsr()",
                                path.string(), format));
  }
  const Numbers shape = archive.numbers("shape");
  if (shape.size != 2 || shape.is_complex || kind_of(shape.type) == 'f')
    fail_damaged(path, "its shape is not two whole numbers");
  Matrix matrix{.storage = format == "coo"   ? Storage::coo
                           : format == "csr" ? Storage::csr
                                             : Storage::csc,
                .values = archive.numbers("data")};
  if (matrix.storage == Storage::coo) {
    matrix.row_indices = archive.numbers("row");
    matrix.column_indices = archive.numbers("col");
  } else {
    matrix.offsets = archive.numbers("indptr");
    (matrix.storage == Storage::csr ? matrix.column_indices : matrix.row_indices) =
        archive.numbers("indices");
  }
  return {"", shape.to_vector<Index>(), matrix};
}

}  // namespace

Variable read_npy_variable(const Path& path) {
  const File file(path);
  const NpyLayout layout = parse_npy_header(path, file.text(0, longest_npy_header));
  Variable variable = listed_as("", layout);
  variable.matrix.values = read_values(
      path, layout, file.size(), [&](Index count, std::byte* out) { file.read(layout.start, count, out); });
  return variable;
}

Variable read_npz(const Path& path, const Wanted& wanted) {
  const Archive archive(path);
  if (wanted.dataset.empty() && archive.has("format") && archive.has("shape"))
    return read_sparse(path, archive);
  Variable variable = choose(path, archive.list(), wanted);
  variable.matrix.values = archive.numbers(variable.name);
  return variable;
}

}  // namespace tomolith::io
