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

/// The numbers `part` from an .npy stream of `size` bytes. `read(start, count, out)` gets some of those.
Numbers read_values(const Path& path, const NpyLayout& layout, Index size, Range part,
                    const std::function<void(Index, Index, std::byte*)>& read) {
  const Index parts = layout.is_complex ? 2 : 1;
  const Index each = parts * size_of(layout.type);
  if (layout.start > size) fail_damaged(path, "it ends inside a header");
  const Index count = checked_count(path, layout.extents, (size - layout.start) / each);
  if (part.end == Range::open) part.end = count;
  if (part.begin > count || part.end > count) fail_damaged(path, "its row offsets reach past its entries");
  const auto [numbers, bytes] = allocate_numbers(path, layout.type, part.size(), layout.is_complex);
  read(layout.start + part.begin * each, part.size() * each, bytes);
  if (layout.big_endian) swap_bytes(bytes, part.size() * parts, layout.type);
  return numbers;
}

/// The rows that are wanted of a matrix, unless that is all of them.
std::optional<Range> wanted_rows(const Wanted& wanted, const std::vector<Index>& extents) {
  if (!wanted.rows || extents.size() != 2) return std::nullopt;
  const Range rows = wanted.rows(extents[0], extents[1]);
  return rows.size() < extents[0] ? std::optional(rows) : std::nullopt;
}

/// Which numbers of a dense `variable` to read. Marks it as cut if they are not all.
Range wanted_numbers(const Wanted& wanted, Variable& variable) {
  const std::optional<Range> rows = wanted_rows(wanted, variable.extents);
  variable.is_cut = rows && variable.matrix.storage == Storage::dense_rows &&
                    variable.extents[1] <= Matrix::longest_side &&
                    variable.extents[0] <= Matrix::longest_side;
  return variable.is_cut ? Range{rows->begin * variable.extents[1], rows->end * variable.extents[1]}
                         : Range{};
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

  Numbers numbers(const std::string& name, Range part = {}) const {
    const NpyLayout layout = parse_npy_header(path_, start_of(name));
    if (layout.start > longest_npy_header)
      fail_damaged(path_, fmt::format("the header of '{}' is too long", name));
    const Index size = size_of_member(name);
    return read_values(path_, layout, size, part, [&](Index start, Index count, std::byte* out) {
      const Member member = open(name);
      const auto skipped = scratch(longest_npy_header);
      for (Index done = 0; done < start; done += longest_npy_header)
        read(member.get(), std::min(longest_npy_header, start - done), skipped.get());
      read(member.get(), count, out);
      // The checksum is compared on reaching the end.
      if ((part == Range{} || start + count == size) && zip_fread(member.get(), skipped.get(), 1) != 0)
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

/// Some `rows` of the `count` that a CSR matrix has.
Matrix read_rows(const Path& path, const Archive& archive, Range rows, Index count) {
  const std::vector<Index> all = archive.numbers("indptr").to_vector<Index>();
  if (std::ssize(all) != count + 1 || all.front() != 0 || !std::ranges::is_sorted(all))
    fail_damaged(path, fmt::format("its row offsets are not {} numbers that rise from 0", count + 1));
  const Range entries{all[rows.begin], all[rows.end]};
  std::vector<Index> offsets(all.begin() + rows.begin, all.begin() + rows.end + 1);
  for (Index& offset : offsets) offset -= entries.begin;
  // The last rows take whatever is left, so that an excess shows.
  const Range part{entries.begin, rows.end == count ? Range::open : entries.end};
  return {.offsets = Numbers::own(std::move(offsets)),
          .column_indices = archive.numbers("indices", part),
          .values = archive.numbers("data", part)};
}

Variable read_sparse(const Path& path, const Archive& archive, const Wanted& wanted) {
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
  const std::vector<Index> extents = shape.to_vector<Index>();
  if (const std::optional<Range> rows = wanted_rows(wanted, extents); rows && format == "csr")
    return {"", extents, read_rows(path, archive, *rows, extents[0]), true};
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
  return {"", extents, matrix};
}

}  // namespace

Variable read_npy_variable(const Path& path, const Wanted& wanted) {
  const File file(path);
  const NpyLayout layout = parse_npy_header(path, file.text(0, longest_npy_header));
  Variable variable = listed_as("", layout);
  variable.matrix.values = read_values(path, layout, file.size(), wanted_numbers(wanted, variable),
                                       std::bind_front(&File::read, &file));
  return variable;
}

Variable read_npz(const Path& path, const Wanted& wanted) {
  const Archive archive(path);
  if (wanted.dataset.empty() && archive.has("format") && archive.has("shape"))
    return read_sparse(path, archive, wanted);
  Variable variable = choose(path, archive.list(), wanted);
  variable.matrix.values = archive.numbers(variable.name, wanted_numbers(wanted, variable));
  return variable;
}

}  // namespace tomolith::io
