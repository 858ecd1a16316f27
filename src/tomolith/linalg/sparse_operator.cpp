#include "tomolith/linalg/sparse_operator.hpp"

#include <numeric>

#include "tomolith/linalg/locality.hpp"
#include "tomolith/linalg/matrix.kernel.hpp"
#include "tomolith/linalg/sliced_rows.hpp"

namespace tomolith {
namespace {

/// What an operator shares with its subsets.
template <class T>
struct Common {
  Array<std::uint32_t> voxel_order;
  T unit = 0;
  Array<T> ordered;  ///< The input of a product, in the order of its columns.
  Array<T> pieces;
};

template <class T>
class SparseOperator final : public BasicOperator<T> {
 public:
  /// `columns` is the transpose, already in `common`'s order of voxels and in `row_order`.
  SparseOperator(const Device& device, Shape domain, bool is_complex, std::shared_ptr<Common<T>> common,
                 const Order& row_order, const SparseRows<T>& rows, const SparseRows<T>& columns)
      : BasicOperator<T>(device, domain, {1, 1, rows.size()}, is_complex),
        common_(std::move(common)),
        row_order_(to_device(device, row_order)),
        rows_(device, rows, common_->unit),
        columns_(device, columns, common_->unit) {}

  Index most_subsets() const override {
    return this->is_complex() ? 1 : std::min(this->range().x, most_matrix_subsets);
  }

 private:
  void multiply(const Vector<const T>& x, const Vector<T>& y) const override {
    rows_.multiply(in_order(x, common_->voxel_order), row_order_, y.block(), common_->pieces);
  }
  void multiply_adjoint(const Vector<const T>& y, const Vector<T>& x) const override {
    columns_.multiply(in_order(y, row_order_), common_->voxel_order, x.block(), common_->pieces);
  }

  View<T> in_order(const Vector<const T>& vector, const View<std::uint32_t>& order) const {
    const View<T> ordered = common_->ordered.reserve(this->device(), order.shape());
    launch(this->device(), kernels::take_listed<T>, order.shape(), vector.block(), order, ordered);
    return ordered;
  }

  /// Neighbouring rays go to different subsets, so each sees the whole volume from all sides.
  std::vector<typename BasicOperator<T>::Subset> deal(Index count) const override {
    const SparseRows<T> all = rows_.unpack(Device::cpu(this->device().threads()));
    const Order row_order = to_host(row_order_);
    std::vector<typename BasicOperator<T>::Subset> subsets;
    for (Index s = 0; s < count; ++s) {
      Order list;
      std::vector<Index> lengths;
      for (Index row = s; row < all.size(); row += count) {
        list.push_back(row_order[row]);
        lengths.push_back(std::ssize(all[row]));
      }
      lengths.push_back(0);
      const SparseRows<T> rows(all.host, all.columns, std::move(lengths));
      parallel_runs(all.host, rows.size(), 1024, [&](Index first, Index last) {
        for (Index row = first; row < last; ++row) std::ranges::copy(all[s + row * count], rows[row].begin());
      });
      Order unchanged(list.size());
      std::iota(unchanged.begin(), unchanged.end(), 0);
      subsets.push_back(
          listed_subset<T>(std::make_shared<SparseOperator>(this->device(), this->domain(), false, common_,
                                                            unchanged, rows, transpose(rows)),
                           list));
    }
    return subsets;
  }

  std::shared_ptr<Common<T>> common_;
  Array<std::uint32_t> row_order_;
  SlicedRows<T> rows_;
  SlicedRows<T> columns_;
};

}  // namespace

template <class T>
std::unique_ptr<BasicOperator<T>> sparse_operator(const Device& device, SparseRows<T> rows, Shape domain,
                                                  bool is_complex, bool compact) {
  const Order voxel_order = brick_order(domain);
  const Order row_order = bundle_order(rows, domain);
  auto common = std::make_shared<Common<T>>(
      Common<T>{to_device(device, voxel_order), compact ? compact_unit(rows) : 0});
  // Transposing twice sorts the entries both ways. The second reuses the memory of the first's input.
  const SparseRows<T> columns = transpose(rows, row_order, places_in(voxel_order));
  rows.entries = {};
  return std::make_unique<SparseOperator<T>>(device, domain, is_complex, std::move(common), row_order,
                                             transpose(columns), columns);
}

template <class T>
typename BasicOperator<T>::Subset listed_subset(std::shared_ptr<const BasicOperator<T>> rows,
                                                const Order& list) {
  const auto places = std::make_shared<Array<std::uint32_t>>(to_device(rows->device(), list));
  return {std::move(rows), [places](const Vector<const T>& whole) {
            Vector<T> part = whole.like(places->shape());
            launch(whole.device(), kernels::take_listed<T>, part.shape(), whole.block(), *places,
                   part.block());
            return part;
          }};
}

template std::unique_ptr<BasicOperator<float>> sparse_operator(const Device&, SparseRows<float>, Shape, bool,
                                                               bool);
template std::unique_ptr<BasicOperator<double>> sparse_operator(const Device&, SparseRows<double>, Shape,
                                                                bool, bool);
template BasicOperator<float>::Subset listed_subset<float>(std::shared_ptr<const BasicOperator<float>>,
                                                           const Order&);
template BasicOperator<double>::Subset listed_subset<double>(std::shared_ptr<const BasicOperator<double>>,
                                                             const Order&);

}  // namespace tomolith
