#include "tomolith/solve/progress.hpp"

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/linalg/map.hpp"
#include "tomolith/solve/common_options.hpp"

namespace tomolith {
namespace {

/// No method that converges takes the residual this far above both its start and the data.
constexpr double runaway = 1e4;
constexpr Index transfer_elements = Index{1} << 20;

}  // namespace

template <class T>
Progress<T>::Progress(const BasicOperator<T>& a, const Input<T>& b, const Vector<T>& x, Index iterations,
                      Monitor& monitor)
    : a_(a),
      b_(b),
      x_(x),
      best_(x.like()),
      least_residual_(INFINITY),
      iterations_(iterations),
      monitor_(monitor),
      scope_(monitor) {
  require_shape("the data", b.shape(), a.range());
  require_shape("the volume", x.shape(), a.domain());
  check_finite("the data", b);
  check_finite("the starting volume", x);
  summary_.data_norm = norm(b);
  copy(x, best_);
  keep(x_);
}

template <class T>
bool Progress<T>::resume() {
  Checkpoint* checkpoint = monitor_.checkpoint();
  if (checkpoint == nullptr || !checkpoint->can_resume()) return false;
  move_state([&](void* bytes, Index count) { checkpoint->read(bytes, count); }, false);
  copy(x_, best_);
  return true;
}

template <class T>
bool Progress<T>::running() const {
  monitor_.check();
  return iteration() < iterations_ && summary_.stop_reason == StopReason::iteration_limit;
}

template <class T>
void Progress<T>::record(double residual, bool converged) {
  residual /= data_norm() > 0 ? data_norm() : 1;
  summary_.residuals.push_back(residual);
  if (!std::isfinite(residual) || residual > runaway * std::max(1.0, summary_.residuals.front())) {
    summary_.stop_reason = StopReason::diverged;
    return;
  }
  if (residual < least_residual_) {
    least_residual_ = residual;
    copy(x_, best_);
  }
  if (converged) summary_.stop_reason = StopReason::converged;
  if (Checkpoint* checkpoint = monitor_.checkpoint();
      checkpoint != nullptr && !converged && checkpoint->is_due()) {
    move_state([&](void* bytes, Index count) { checkpoint->write(bytes, count); }, true);
    checkpoint->commit();
  }
  monitor_.iteration(iteration(), residual);
  if (!converged && monitor_.satisfied()) summary_.stop_reason = StopReason::stopped;
  monitor_.progress(static_cast<double>(iteration()) / static_cast<double>(iterations_));
}

template <class T>
Summary Progress<T>::finish(const Vector<T>& scratch) {
  if (count_not_finite(x_) > 0) summary_.stop_reason = StopReason::diverged;
  if (summary_.stop_reason == StopReason::diverged) copy(best_, x_);
  best_ = {};
  const Vector<T> residual = scratch.shape() == b_.shape() ? scratch : b_.like();
  a_.apply(x_, residual);
  combine(residual, 1, b_, -1, residual);
  summary_.residuals.resize(std::max<Index>(iteration(), 1));
  summary_.residuals.back() = norm(residual) / (data_norm() > 0 ? data_norm() : 1);
  return summary_;
}

template <class T>
void Progress<T>::move_vector(const Vector<T>& vector, const Transfer& transfer, bool saving) {
  const Shape shape = vector.shape();
  if (shape.size() == 0) return;
  const Index frames = std::min(shape.z, divide_up(transfer_elements, shape.frame_size()));
  const Array<T> buffer(vector.device(), {frames, shape.y, shape.x});
  std::vector<T> host(buffer.size());
  for (Index first = 0; first < shape.z; first += frames) {
    const View<T> part = buffer.frames(0, std::min(frames, shape.z - first));
    // Only the first rank keeps the checkpoint.
    const View<T> wanted = part.frames(0, ranks_of(vector).is_first() ? part.shape().z : 0);
    if (saving) vector.read(first, 0, wanted), download(wanted, host.data());
    transfer(host.data(), part.bytes());
    if (!saving) upload(host.data(), part), vector.write(first, 0, part);
  }
}

template <class T>
void Progress<T>::move_state(const Transfer& transfer, bool saving) {
  for (std::vector<double>* history : {&summary_.residuals, &summary_.errors}) {
    Index count = std::ssize(*history);
    transfer(&count, sizeof count);
    if (count < 0 || count > most_iterations) throw FileError("the checkpoint is damaged; delete it");
    history->resize(count);
    if (count > 0) transfer(history->data(), count * Index{sizeof(double)});
  }
  for (const auto& part : parts_) part(transfer, saving);
}

template class Progress<float>;
template class Progress<double>;

}  // namespace tomolith
