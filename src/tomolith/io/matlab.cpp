// MATLAB's .mat files of versions 4 to 7.3, through matio.
#include "tomolith/io/matlab.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tomolith/core/error.hpp"

namespace tomolith::io {
namespace {

/// matio's first complaint since this was cleared. The HDF5 lock, which version 7.3 needs anyway, guards it.
std::string& complaint() {
  static std::string text;
  return text;
}

/// The message is const only in newer versions of matio.
template <class Text>
void note_complaint(int level, Text* message) {
  if (level <= (MATIO_LOG_LEVEL_CRITICAL) && complaint().empty()) complaint() = message;
}

/// matio reads what is there of a file that is cut off, and says nothing.
void require_whole(const File& file) {
  constexpr Index header_bytes = 128;
  const bool swapped = file.text(header_bytes - 2, 2) == "MI";
  for (Index at = header_bytes; at < file.size();) {
    std::array<std::uint32_t, 2> tag{};
    file.read(at, sizeof tag, tag.data());
    const Index bytes = Index{sizeof tag} + (swapped ? __builtin_bswap32(tag[1]) : tag[1]);
    file.require(at, bytes);
    at += bytes;
  }
}

DataType type_of(const Path& path, matio_types type) {
  constexpr std::array types{MAT_T_UINT8, MAT_T_INT8,   MAT_T_UINT16, MAT_T_INT16,  MAT_T_UINT32,
                             MAT_T_INT32, MAT_T_UINT64, MAT_T_INT64,  MAT_T_SINGLE, MAT_T_DOUBLE};
  const auto* found = std::ranges::find(types, type);
  if (found == types.end()) fail_damaged(path, "an array in it has an unknown type");
  return static_cast<DataType>(found - types.begin());
}

/// `data` points to the numbers, or to their two parts, which are then joined.
Numbers values_of(const Path& path, const MatlabFile::Stored& stored, const matvar_t& part, const void* data,
                  Index count) {
  const DataType type = type_of(path, part.data_type);
  if (count == 0) return {nullptr, type};
  if (data == nullptr) fail_damaged(path, "an array in it has no values");
  if (part.isComplex == 0) return {data, type, count, false, stored};
  const auto* parts = static_cast<const mat_complex_split_t*>(data);
  if (parts->Re == nullptr || parts->Im == nullptr) fail_damaged(path, "a complex array in it lacks a part");
  const auto joined = allocate_numbers(path, type, count, true);
  visit(type, [&]<class T>(T) {
    T* out = reinterpret_cast<T*>(joined.second);
    for (Index i = 0; i < count; ++i) {
      out[2 * i] = static_cast<const T*>(parts->Re)[i];
      out[2 * i + 1] = static_cast<const T*>(parts->Im)[i];
    }
  });
  return joined.first;
}

void take_sparse(const Path& path, const std::shared_ptr<matvar_t>& stored, Matrix& matrix) {
  const auto* sparse = static_cast<const mat_sparse_t*>(stored->data);
  if (sparse == nullptr || sparse->jc == nullptr || sparse->njc == 0)
    fail_damaged(path, "a sparse matrix in it has no columns");
  // MATLAB may save spare room after the entries.
  const Index count = sparse->jc[sparse->njc - 1];
  if (count > std::min(sparse->nir, sparse->ndata) || (count > 0 && sparse->ir == nullptr))
    fail_damaged(path, fmt::format("a sparse matrix in it lacks some of its {} entries", count));
  matrix.offsets = {sparse->jc, DataType::uint32, sparse->njc, false, stored};
  matrix.row_indices = {sparse->ir, DataType::uint32, count, false, stored};
  matrix.values = values_of(path, stored, *stored, sparse->data, count);
}

std::vector<Variable> list_numbers(const MatlabFile& file) {
  std::vector<Variable> listed;
  for (const MatlabFile::Stored& stored : file.headers()) {
    if (stored->class_type < MAT_C_SPARSE || stored->class_type > MAT_C_UINT64) continue;
    listed.push_back({stored->name,
                      {stored->dims, stored->dims + stored->rank},
                      {stored->class_type == MAT_C_SPARSE ? Storage::csc : Storage::dense_columns}});
  }
  return listed;
}

/// Its values may outlive the file.
MatlabFile::Stored owned(matvar_t* variable) {
  return {variable, [](matvar_t* held) {
            const hdf5::Lock lock;
            Mat_VarFree(held);
          }};
}

}  // namespace

MatlabFile::MatlabFile(const Path& path) : plain_(path) {
  Mat_LogInitFunc("matio", note_complaint);
  file_.reset(Mat_Open(path.c_str(), MAT_ACC_RDONLY));
  if (!file_) fail_damaged(path, "it is no MATLAB file (in Octave, save with -v7)");
  if (Mat_GetVersion(file_.get()) == MAT_FT_MAT5) require_whole(plain_);
}

std::vector<MatlabFile::Stored> MatlabFile::headers() const {
  std::vector<Stored> all;
  Mat_Rewind(file_.get());
  while (const Stored stored = owned(Mat_VarReadNextInfo(file_.get()))) {
    if (stored->name != nullptr && stored->dims != nullptr) all.push_back(stored);
  }
  return all;
}

MatlabFile::Stored MatlabFile::read(const std::string& name) const {
  complaint().clear();
  Stored stored = owned(Mat_VarRead(file_.get(), name.c_str()));
  if (!stored || !complaint().empty())
    fail_damaged(plain_.name(), fmt::format("'{}' cannot be read ({})", name, complaint()));
  return stored;
}

Numbers MatlabFile::dense_values(const Stored& whole, const matvar_t& part) const {
  const Path& path = plain_.name();
  const Index count = checked_count(path, {part.dims, part.dims + part.rank}, plain_.size() * most_inflation);
  if (std::cmp_less(part.nbytes / size_of(type_of(path, part.data_type)), count))
    fail_damaged(path, fmt::format("'{}' is not what its header says", whole->name));
  return values_of(path, whole, part, part.data, count);
}

Variable read_matlab(const Path& path, const Wanted& wanted) {
  const MatlabFile file(path);
  Variable variable = choose(path, list_numbers(file), wanted);
  if (variable.matrix.is_dense()) checked_count(path, variable.extents, File(path).size() * most_inflation);
  const MatlabFile::Stored stored = file.read(variable.name);
  if ((stored->class_type == MAT_C_SPARSE) == variable.matrix.is_dense())
    fail_damaged(path, fmt::format("'{}' is not what its header says", variable.name));
  if (variable.matrix.is_dense()) {
    variable.extents.assign(stored->dims, stored->dims + stored->rank);
    variable.matrix.values = file.dense_values(stored, *stored);
  } else {
    // Version 4 lists the size of its table of entries instead.
    variable.extents.assign(stored->dims, stored->dims + stored->rank);
    take_sparse(path, stored, variable.matrix);
  }
  return variable;
}

}  // namespace tomolith::io
