#include "tomolith/io/matrices.hpp"

#include <fmt/format.h>
#include <matio.h>

#include <complex>

#include "io/files.hpp"

namespace tomolith::test {
namespace {

using Cells = std::vector<std::complex<double>>;
using namespace std::complex_literals;

const fs::path samples = TOMOLITH_MATRIX_SAMPLES;
const Cells real_cells{1, 0, 2, 0, 0, 0, 0, 0, 0, 3, 0, -4};
const Cells complex_cells{1. + 2i, 0, 2. + 4i, 0, 0, 0, 0, 0, 0, 3. + 6i, 0, -4. - 8i};

Cells cells_of(const Numbers& numbers) {
  const std::vector<double> parts = numbers.to_vector<double>();
  Cells cells;
  for (Index i = 0; i < numbers.size; ++i)
    cells.emplace_back(parts[i * numbers.parts()], numbers.is_complex ? parts[2 * i + 1] : 0);
  return cells;
}

/// Row after row.
Cells cells_of(const Matrix& matrix) {
  validate(matrix);
  Cells values = cells_of(matrix.values);
  if (matrix.storage == Storage::dense_rows) return values;
  std::vector<Index> rows = matrix.row_indices.to_vector<Index>();
  std::vector<Index> columns = matrix.column_indices.to_vector<Index>();
  const std::vector<Index> offsets = matrix.offsets.to_vector<Index>();
  for (Index line = 0; line + 1 < std::ssize(offsets); ++line)
    (matrix.storage == Storage::csr ? rows : columns).resize(offsets[line + 1], line);
  Cells cells(matrix.rows * matrix.columns);
  for (Index k = 0; k < std::ssize(values); ++k)
    cells[matrix.is_dense() ? k % matrix.rows * matrix.columns + k / matrix.rows
                            : rows[k] * matrix.columns + columns[k]] += values[k];
  return cells;
}

class Matrices : public testing::Test {
 protected:
  fs::path file(const std::string& text, const std::string& name = "input.txt") const {
    write_text(scratch / name, text);
    return scratch / name;
  }
  Matrix market(const std::string& text) const {
    return io::read_matrix(file("%%MatrixMarket matrix " + text));
  }

  Scratch scratch;
};

TEST_F(Matrices, ReadsWhatSciPyWrote) {
  for (const char* name : {"csr.npz", "coo.npz", "problem.npz", "problem.mat"})
    EXPECT_EQ(cells_of(io::read_matrix(samples / name)), real_cells) << name;
  for (const char* name : {"csc_complex.npz", "fortran_complex.npy"})
    EXPECT_EQ(cells_of(io::read_matrix(samples / name)), complex_cells) << name;
  EXPECT_EQ(cells_of(io::read_matrix(samples / "several.mat", "dense")), real_cells);
  EXPECT_EQ(cells_of(io::read_matrix(samples / "several.mat", "waves")), complex_cells);
  EXPECT_EQ(cells_of(io::read_vector(samples / "problem.mat")), (Cells{5, 6, 7}));
  EXPECT_EQ(cells_of(io::read_vector(samples / "problem.npz")), (Cells{5, 6, 7}));
  EXPECT_EQ(cells_of(io::read_vector(samples / "several.mat")), (Cells{5i, 6i, 7i}));

  const io::DenseArray volume = io::read_array(samples / "several.mat", "u");
  EXPECT_THAT(volume.extents, ElementsAre(2, 3, 4));
  std::vector<double> counting(24);
  std::iota(counting.begin(), counting.end(), 0);
  EXPECT_EQ(volume.values.to_vector<double>(), counting);
  EXPECT_THAT(io::read_paths(samples / "several.mat").receivers[1], ElementsAre(10, 11, 12));
}

TEST_F(Matrices, ReadsMatlabVersions) {
  std::array<mat_uint32_t, 4> rows{0, 2, 0, 2};
  std::array<mat_uint32_t, 5> offsets{0, 1, 2, 3, 4};
  std::array<double, 4> values{1, 3, 2, -4};
  std::array<std::size_t, 2> extents{3, 4};
  mat_sparse_t sparse{4, rows.data(), 4, offsets.data(), 5, 4, values.data()};
  for (const mat_ft version : {MAT_FT_MAT4, MAT_FT_MAT5, MAT_FT_MAT73}) {
    const fs::path path = scratch / fmt::format("{}.mat", static_cast<int>(version));
    mat_t* out = Mat_CreateVer(path.c_str(), nullptr, version);
    matvar_t* variable =
        Mat_VarCreate("A", MAT_C_SPARSE, MAT_T_DOUBLE, 2, extents.data(), &sparse, MAT_F_DONT_COPY_DATA);
    ASSERT_EQ(Mat_VarWrite(out, variable, MAT_COMPRESSION_NONE), 0);
    Mat_VarFree(variable);
    Mat_Close(out);
    EXPECT_EQ(cells_of(io::read_matrix(path)), real_cells) << version;
  }
}

TEST_F(Matrices, ListsTheChoices) {
  EXPECT_ERROR(io::read_matrix(samples / "several.mat"), InputError,
               "dense (3 x 4), waves (3 x 4, sparse), b (1 x 3)");
  EXPECT_ERROR(io::read_matrix(samples / "problem.npz", "B"), InputError,
               "named 'B'; name one of these as the dataset: A (3 x 4), b (3)");
  EXPECT_ERROR(io::read_matrix(samples / "several.mat", "u"), InputError, "a matrix has two axes");
  EXPECT_ERROR(io::read_vector(samples / "several.mat", "dense"), InputError, "one row or column");
  EXPECT_ERROR(io::read_matrix(samples / "dia.npz"), FileError, "'dia'; save it after .tocsr()");
  EXPECT_ERROR(io::read_matrix(samples / "fortran_complex.npy", "A"), InputError, "has no dataset 'A'");
  EXPECT_ERROR(io::read_matrix(file("1 2\n3 4\n")), FileError, "no known format");
}

TEST_F(Matrices, ReadsTheMatrixMarketSamples) {
  REQUIRE_DATA();
  const auto read = [](const std::string& name) {
    return cells_of(io::read_matrix(data_folder() / "formats/mtx_fmm" / (name + ".mtx")));
  };
  for (const std::string field : {"complex", "integer", "pattern", "real"})
    EXPECT_EQ(read("matrix_coordinate_" + field + "_general"), (Cells{1, 0, 0, 0, 1, 0, 0, 0, 1})) << field;
  EXPECT_EQ(read("matrix_array_real_general"), (Cells{1, 11, 2, 22, 3, 33}));
  EXPECT_EQ(read("matrix_coordinate_real_symmetric"), (Cells{0, 0, 10, 0, 0, 20, 10, 20, 30}));
  EXPECT_EQ(read("matrix_coordinate_real_skew-symmetric"), (Cells{0, 0, -10, 0, 0, -20, 10, 20, 30}));
  EXPECT_EQ(read("nist_ex1_freeformat"), read("nist_ex1"));
  EXPECT_EQ(read("nist_ex1")[16], 250.5);
}

TEST_F(Matrices, ExpandsMatrixMarketSymmetries) {
  EXPECT_EQ(cells_of(market("coordinate complex hermitian\r\n2 2 2\r\n1 1 5 0\r\n2 1 1 2")),
            (Cells{5, 1. - 2i, 1. + 2i, 0}));
  EXPECT_EQ(cells_of(market("array real symmetric\n% note\n2 2\n1\n2\n3\n")), (Cells{1, 2, 2, 3}));
  EXPECT_EQ(cells_of(market("array real skew-symmetric\n2 2\n7\n")), (Cells{0, -7, 7, 0}));
  EXPECT_EQ(cells_of(market("coordinate real general\n1 2 0")), (Cells{0, 0}));
}

TEST_F(Matrices, ReadsMatrixMarketAcrossBlocks) {
  // Lines of 64 bytes end where blocks do, and lines of 63 do not.
  for (const int width : {62, 63}) {
    constexpr Index count = 140'000;
    std::string text = fmt::format("array real general\n{} 1\n", count);
    std::vector<double> truth(count);
    std::iota(truth.begin(), truth.end(), 0);
    for (Index i = 0; i < count; ++i) text += fmt::format("{:{}}\n", i, width);
    EXPECT_TRUE(market(text).values.to_vector<double>() == truth);
    EXPECT_ERROR(market(text + "x\n"), FileError, "line 140003 of");
  }
}

TEST_F(Matrices, NamesTheBadLine) {
  const std::string start = "coordinate real general\n2 3 2\n1 1 1\n";
  EXPECT_ERROR(market(start + "2 4 1\n"), FileError, "line 4 of");
  EXPECT_ERROR(market(start + "0 1 1\n"), FileError, "'0' is no row from 1 to 2");
  EXPECT_ERROR(market(start + "1 1.5 1\n"), FileError, "'1.5' is no column from 1 to 3");
  EXPECT_ERROR(market(start + "1 1 nan\n"), FileError, "'nan' is no finite number");
  EXPECT_ERROR(market(start + "1 1\n"), FileError, "2 numbers instead of 3");
  EXPECT_ERROR(market(start), FileError, "promises 2 entries, but has 1");
  EXPECT_ERROR(market("coordinate real upper\n"), FileError, "is no banner");
  EXPECT_ERROR(market("array real symmetric\n2 3\n"), FileError, "must be square");
}

TEST_F(Matrices, RefusesHostileHeaders) {
  EXPECT_ERROR(market("coordinate real general\n9 9 9000000000000\n1 1 1\n"), FileError, "but has 1");
  EXPECT_ERROR(market("array real symmetric\n2000000000 2000000000\n1\n"), FileError, "but has 1");
  EXPECT_ERROR(market("array real general\n-1 99999999999999999999\n"), FileError, "rows and columns");
  for (const char* shape : {"(1000000, 1000000)", "(4294967296, 4294967296)", "(-1, -1)"}) {
    const std::string header =
        npy_header(fmt::format("{{'descr': '<c16', 'fortran_order': False, 'shape': {}}}", shape));
    EXPECT_ERROR(io::read_matrix(file(header + std::string(64, 'x'))), FileError, "cannot hold");
  }
  std::string matlab = read_text(samples / "problem.mat");
  matlab.replace(matlab.find(std::string("\3\0\0\0\1\0\0\0\1\0\1\0b", 13)), 4, "\xff\xff\xff\x7f");
  EXPECT_ERROR(io::read_vector(file(matlab)), FileError, "cannot hold");
}

TEST_F(Matrices, SurvivesDamage) {
  std::mt19937 random(1);
  for (const char* name :
       {"csr.npz", "csc_complex.npz", "problem.mat", "several.mat", "fortran_complex.npy"}) {
    const std::string whole = read_text(samples / name);
    const std::string dataset = std::string(name) == "several.mat" ? "waves" : "";
    EXPECT_THROW(io::read_matrix(file(whole.substr(0, whole.size() - 9), name), dataset), FileError) << name;
    Index refused = 0;
    for (int trial = 0; trial < 200; ++trial) {
      std::string damaged = whole;
      damaged[random() % whole.size()] ^= static_cast<char>(1 << (random() % 8));
      try {
        validate(io::read_matrix(file(damaged, name), dataset));
      } catch (const Error&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 0) << name;
  }
}

TEST_F(Matrices, ReadsVectorsAsText) {
  const auto read = [&](const std::string& text) { return cells_of(io::read_vector(file(text))); };
  EXPECT_EQ(read("Data\r\n1,5\r\n-2,25\r\n"), (Cells{1.5, -2.25}));
  EXPECT_EQ(read("[1, 2.5, 3e2]"), (Cells{1, 2.5, 300}));
  EXPECT_EQ(read(" (1.5e+00-2.5e-01j)\n3\n-4i\n"), (Cells{1.5 - 0.25i, 3, -4i}));
  EXPECT_EQ(read("Real,Imag\n1.0,2\n3,4\n"), (Cells{1. + 2i, 3. + 4i}));
  EXPECT_EQ(read("%%MatrixMarket matrix array complex general\n1 1\n1 2\n"), (Cells{1. + 2i}));
  EXPECT_FALSE(io::read_vector(file("1\n2\n")).is_complex);
  EXPECT_ERROR(read("0 1.5\n1 2.5\n"), InputError, "has 2 columns");
  EXPECT_ERROR(read("1\nNaN\n"), InputError, "line 2 of");
  EXPECT_ERROR(read("# nothing\n"), InputError, "holds no numbers");
}

TEST_F(Matrices, WritesComplexVolumes) {
  const std::vector<float> parts = noise(48, 1);
  const fs::path path = scratch / "u.npy";
  io::write_complex_npy(path, {2, 3, 4}, Numbers::borrow(parts, true), false);
  EXPECT_THAT(read_text(path), HasSubstr("{'descr': '<c8', 'fortran_order': False, 'shape': (2, 3, 4), }"));
  EXPECT_EQ(io::read_array(path).values.to_vector<float>(), parts);
  EXPECT_ERROR(io::write_complex_npy(path, {2, 3, 4}, Numbers::borrow(parts, true), false), FileError,
               "exists already");
  io::write_complex_npy(path, {1, 1, 2}, Numbers::own<double>({1, 2, 3, NAN}, true), true);
  EXPECT_ERROR(io::read_vector(path), InputError, "value 1 of");
}

TEST_F(Matrices, TakesTheColumnsOfPathsByTheirTitles) {
  for (const char* text :
       {"ex,rx,ey,ry,t\n1,3,2,4,5", "Time (s);X1;Y1;X2;Y2\n5;1;2;3;4", "# y_tx x_tx y_rx x_rx tof\n2 1 4 3 5",
        ",emitter x,emitter y,receiver x,receiver y,note,time\n0,1,2,3,4,checked,5"}) {
    const io::PathTable table = io::read_paths(file(text));
    EXPECT_THAT(table.emitters, ElementsAre(ElementsAre(1, 2, 0))) << text;
    EXPECT_THAT(table.receivers, ElementsAre(ElementsAre(3, 4, 0))) << text;
    EXPECT_THAT(table.values, ElementsAre(5)) << text;
  }
  const auto read = [&](const std::string& titles) { return io::read_paths(file(titles + "\n1,2,3,4,5\n")); };
  EXPECT_ERROR(read("xa,xb,ya,yb,t"), InputError, "are in another order");
  EXPECT_ERROR(read("n/a,2,3,4,5"), InputError, "line 1: 'n/a' is not a number");
  EXPECT_ERROR(read("1,2,3,4,5\n#DIV/0!,2,3,4,5"), InputError, "line 2: '#div/0!' is not a number");
  for (const char* titles : {"tx_x,tx_y,rx_x,rx_y,delay", "x_tx y_tx x_rx y_rx t", "a,b,c,d,e"})
    EXPECT_THAT(read(titles).values, ElementsAre(5)) << titles;
}

TEST_F(Matrices, ReadsPathsAsPeopleSaveThem) {
  for (const char* text :
       {"ex ey ez rx ry rz t\n1 2 3\t4 5 6  0.5 # first\n\n-1 -2 -3 -4 -5 -6 1e-3",
        "\ufeffx,y,z,x,y,z,time (s)\r\n1,2,3,4,5,6,0.5\r\n-1,-2,-3,-4,-5,-6,1.0E-03\r\n,,,,,,\r\n",
        "Sender;;;Empfänger;;;Zeit\r1;2;3;4;5;6;0,5\r\u22121;-2;-3;-4;-5;-6;0,001\r",
        "\"1\",\"2\",\"3\",\"4\",\"5\",\"6\",\"0,5\"\n-1,-2,-3,-4,-5,-6,\"0,001\"\n",
        "(1, 2, 3) (4, 5, 6) 0.5\n(-1, -2, -3) (-4, -5, -6) .001\n"}) {
    SCOPED_TRACE(text);
    const io::PathTable table = io::read_paths(file(text));
    EXPECT_THAT(table.emitters, ElementsAre(ElementsAre(1, 2, 3), ElementsAre(-1, -2, -3)));
    EXPECT_THAT(table.receivers, ElementsAre(ElementsAre(4, 5, 6), ElementsAre(-4, -5, -6)));
    EXPECT_THAT(table.values, ElementsAre(0.5, 0.001));
  }
  const io::PathTable plane = io::read_paths(file("1,2,3,4,5\n"));
  EXPECT_EQ(plane.dimensions, 2);
  EXPECT_THAT(plane.receivers, ElementsAre(ElementsAre(3, 4, 0)));
  EXPECT_ERROR(io::read_paths(file("1 2 3 4 5 6\n")), InputError, "has 6 numbers, but a path is 7");
  EXPECT_ERROR(io::read_paths(file("1,2,3,4,5,6,7\n1,2,,4,5,,7\n")), InputError,
               "has 5 numbers, but the first has 7");
  EXPECT_ERROR(io::read_paths(file("1 2 3 4 5\n1 2 3 4 n/a\n")), InputError, "'n/a' is not a finite number");
}

}  // namespace
}  // namespace tomolith::test
