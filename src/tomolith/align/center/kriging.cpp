#include "tomolith/align/center/kriging.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace tomolith::align {
namespace {

/// The processes tried: lengths in steps of half an octave, and noise in powers of ten.
constexpr int length_count = 13;
constexpr int least_noise_exponent = -8;
constexpr int most_noise_exponent = 1;

/// Solves with a small positive definite matrix.
class Cholesky {
 public:
  explicit Cholesky(Matrix matrix) : lower_(std::move(matrix)) {
    for (std::size_t i = 0; i < lower_.size(); ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        double rest = lower_[i][j];
        for (std::size_t k = 0; k < j; ++k) rest -= lower_[i][k] * lower_[j][k];
        lower_[i][j] = j < i ? rest / lower_[j][j] : std::sqrt(rest);
      }
    }
  }

  std::vector<double> solve(std::vector<double> x) const {
    const Index size = std::ssize(x);
    for (Index i = 0; i < size; ++i) {
      for (Index k = 0; k < i; ++k) x[i] -= lower_[i][k] * x[k];
      x[i] /= lower_[i][i];
    }
    for (Index i = size - 1; i >= 0; --i) {
      for (Index k = i + 1; k < size; ++k) x[i] -= lower_[k][i] * x[k];
      x[i] /= lower_[i][i];
    }
    return x;
  }

  double log_determinant() const {
    double sum = 0;
    for (std::size_t i = 0; i < lower_.size(); ++i) sum += 2 * std::log(lower_[i][i]);
    return sum;
  }

 private:
  Matrix lower_;
};

/// A signal with a Gaussian correlation, plus white noise.
struct Process {
  double length = 1;
  double noise = 0;  ///< Relative to the signal's power.
  double power = 0;

  /// Of the differences between successive samples, for unit power. Differences drop the unknown mean.
  Matrix step_covariance(const std::vector<Sample>& samples) const {
    const auto covariance = [&](std::size_t i, std::size_t j) {
      const double distance = samples[i].place - samples[j].place;
      const double square = length * length + samples[i].spread + samples[j].spread;
      const double signal = length / std::sqrt(square) * std::exp(-distance * distance / (2 * square));
      return i == j ? signal + noise / samples[i].count : signal;
    };
    Matrix steps(samples.size() - 1, std::vector<double>(samples.size() - 1));
    for (std::size_t i = 0; i < steps.size(); ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        steps[i][j] = steps[j][i] =
            covariance(i + 1, j + 1) - covariance(i + 1, j) - covariance(i, j + 1) + covariance(i, j);
      }
    }
    return steps;
  }
};

/// Sets the process's power to the likeliest, and returns a cost that falls as the likelihood rises.
double fit_power(Process& process, const Side& front, const Side& back) {
  double misfit = 0;
  double log_determinant = 0;
  for (const Side* side : {&front, &back}) {
    const Cholesky covariance(process.step_covariance(side->samples));
    for (std::size_t i = 0; i < side->steps.size(); ++i) misfit += covariance.solve(side->steps[i])[i];
    log_determinant += covariance.log_determinant();
  }
  const double count = front.steps.size() + back.steps.size();
  process.power = std::max(misfit / count, std::numeric_limits<double>::min());
  return count * std::log(process.power) + log_determinant;
}

Process fit(const Side& front, const Side& back, double shortest) {
  Process best{shortest, 1};
  double least_cost = std::numeric_limits<double>::infinity();
  for (int i = 0; i < length_count; ++i) {
    for (int exponent = least_noise_exponent; exponent <= most_noise_exponent; ++exponent) {
      Process process{shortest * std::exp2(i / 2.0), std::pow(10.0, exponent)};
      const double cost = fit_power(process, front, back);
      if (cost < least_cost) {
        least_cost = cost;
        best = process;
      }
    }
  }
  return best;
}

}  // namespace

Junction join(const Side& front, const Side& back, double shortest) {
  // Both sides on one line, from the far end of the back to the far end of the front.
  std::vector<Sample> samples(back.samples.rbegin(), back.samples.rend());
  for (Sample& sample : samples) sample.place = -sample.place;
  samples.insert(samples.end(), front.samples.begin(), front.samples.end());

  // The step across the seam, less its prediction from all other steps, is one row of the inverse covariance.
  const Process process = fit(front, back, shortest);
  const Index seam = std::ssize(back.samples) - 1;
  std::vector<double> steps(samples.size() - 1);
  steps[seam] = 1;
  steps = Cholesky(process.step_covariance(samples)).solve(steps);
  const auto step = [&](Index i) { return i >= 0 && i < std::ssize(steps) ? steps[i] / steps[seam] : 0; };

  Junction junction;
  for (Index i = seam; i < std::ssize(steps); ++i) junction.front.push_back(step(i) - step(i + 1));
  for (Index i = seam; i >= 0; --i) junction.back.push_back(step(i) - step(i - 1));
  const Matrix signal = Process{process.length}.step_covariance(samples);
  for (Index i = 0; i < std::ssize(steps); ++i) {
    for (Index j = 0; j < std::ssize(steps); ++j) junction.error += step(i) * signal[i][j] * step(j);
  }
  junction.error = process.power * std::max(junction.error, 0.0);
  return junction;
}

}  // namespace tomolith::align
