#include "tomolith/linalg/shared_rows.hpp"

#include <algorithm>

#include "tomolith/core/ranks.hpp"

namespace tomolith {
namespace {

template <class T>
class SharedRows final : public BasicOperator<T> {
 public:
  SharedRows(std::shared_ptr<const BasicOperator<T>> own, std::shared_ptr<const Share> data)
      : BasicOperator<T>(own->device(), own->domain(), data->whole, own->is_complex()),
        own_(std::move(own)),
        data_(std::move(data)),
        volume_(Share::even(data_->ranks, own_->domain(), &Shape::z)),
        most_subsets_(std::ranges::min(data_->ranks.gather(own_->most_subsets()))) {}

  Vector<T> new_volume() const override { return {this->device(), this->domain(), nullptr, volume_}; }
  Vector<T> new_data() const override { return {this->device(), this->range(), nullptr, data_}; }
  Index most_subsets() const override { return most_subsets_; }

 private:
  using Subset = typename BasicOperator<T>::Subset;

  void multiply(const Vector<const T>& x, const Vector<T>& y) const override {
    const Array<T> whole(this->device(), this->domain());
    x.read(0, 0, whole);
    own_->apply(whole, y.local());
  }

  void multiply_adjoint(const Vector<const T>& y, const Vector<T>& x) const override {
    const Array<T> whole(this->device(), this->domain());
    own_->adjoint(y.local(), whole);
    filled(x, 0).add(0, 0, whole);
  }

  std::vector<Subset> deal(Index count) const override {
    std::vector<Subset> subsets;
    for (const Subset& own : own_->split(count)) {
      const auto data = Share::joined(data_->ranks, own.rows->range(), &Shape::x);
      subsets.push_back({std::make_shared<SharedRows>(own.rows, data), [own, data](const Vector<const T>& b) {
                           return own.take(b.local()).shared_as(data);
                         }});
    }
    return subsets;
  }

  std::shared_ptr<const BasicOperator<T>> own_;
  std::shared_ptr<const Share> data_;
  std::shared_ptr<const Share> volume_;
  Index most_subsets_;
};

}  // namespace

template <class T>
std::shared_ptr<const BasicOperator<T>> shared_rows(Ranks& ranks,
                                                    std::shared_ptr<const BasicOperator<T>> own) {
  const auto data = Share::joined(ranks, own->range(), &Shape::x);
  return data ? std::make_shared<SharedRows<T>>(std::move(own), data) : own;
}

template std::shared_ptr<const Operator> shared_rows(Ranks&, std::shared_ptr<const Operator>);
template std::shared_ptr<const BasicOperator<double>> shared_rows(
    Ranks&, std::shared_ptr<const BasicOperator<double>>);

}  // namespace tomolith
