#include <cmath>

#include "tomolith/align/arap/solvers.hpp"
#include "tomolith/linalg/callback_operator.hpp"

namespace tomolith::arap {
namespace {

constexpr Index edge_planes = 8;

class MeshProblem final : public LeastSquares<float> {
 public:
  explicit MeshProblem(const Batch& batch)
      : batch_(batch),
        grid_(batch.grid),
        diagonal_(zero_planes(batch.device, grid_, 3)),
        unused_energy_(batch.device, grid_.sites),
        jacobian_(
            batch.device, grid_.storage(3), {1, 1, grid_.storage(edge_planes).x + 2 * batch.pins.size()},
            [this](const View<const float>& x, const View<float>& r) { evaluate(x, true, r); },
            [this](const View<const float>& r, const View<float>& x) { adjoint(r, x); }) {
    launch(batch.device, kernels::mesh_pin_diagonal, batch.pinned_nodes.shape(), batch.steps(),
           batch.pinned_nodes, batch.pins, 0, grid_.planes(diagonal_));
    launch(batch.device, kernels::mesh_invert_diagonal, grid_.sites, batch.steps(), batch.mesh,
           grid_.planes(diagonal_));
  }

  Shape residual_shape() const override { return jacobian_.range(); }

  void residuals(const Vector<const float>& x, const Vector<float>& r) override {
    rotate(x.block());
    evaluate(x.block(), false, r.block());
  }

  const Operator& jacobian(const Vector<const float>& x) override {
    rotate(x.block());
    return jacobian_;
  }

  void precondition(const Vector<const float>& in, const Vector<float>& out) override {
    launch(batch_.device, kernels::mesh_multiply, out.shape(), diagonal_, in.block(), out.block());
  }

  void rotate(const View<const float>& x) const {
    launch(batch_.device, kernels::mesh_rotations_of, grid_.sites, batch_.steps(), grid_.planes(x),
           batch_.rotations);
  }

 private:
  void evaluate(const View<const float>& x, bool is_linear, const View<float>& r) const {
    const float linear = is_linear ? 1 : 0;
    fill(r, 0);
    launch(batch_.device, kernels::mesh_edge_residuals, grid_.sites, batch_.steps(), batch_.mesh,
           batch_.rotations, grid_.planes(x), linear, grid_.planes(r));
    launch(batch_.device, kernels::mesh_pin_residuals, batch_.pins.shape(), batch_.steps(), batch_.pins,
           grid_.planes(x), linear, grid_.planes(r, edge_planes));
  }

  void adjoint(const View<const float>& r, const View<float>& x) const {
    fill(x, 0);
    launch(batch_.device, kernels::mesh_edge_adjoint, grid_.sites, batch_.steps(), batch_.mesh,
           batch_.rotations, grid_.planes(r), grid_.planes(x));
    launch(batch_.device, kernels::mesh_pin_adjoint, batch_.pinned_nodes.shape(), batch_.steps(),
           batch_.pinned_nodes, batch_.pins, grid_.planes(r, edge_planes), grid_.planes(x), unused_energy_);
  }

  const Batch& batch_;
  Grid grid_;
  Array<float> diagonal_;
  Array<float> unused_energy_;
  CallbackOperator<float> jacobian_;
};

}  // namespace

Outcome solve_by_gauss_newton(const Batch& batch, const GaussNewtonOptions& options, Monitor& monitor) {
  const auto take_angles = [&] {
    launch(batch.device, kernels::mesh_angles, batch.grid.sites, batch.steps(), batch.rotations,
           batch.angles);
  };
  // The angles start at their best. Their plane takes the energy, which nobody needs.
  launch(batch.device, kernels::mesh_rotate, batch.grid.sites, batch.steps(), batch.mesh, batch.moves,
         batch.rotations, batch.angles);
  take_angles();
  MeshProblem problem(batch);
  const Summary summary = gauss_newton(problem, batch.unknowns, options, monitor);
  problem.rotate(batch.unknowns);
  take_angles();
  return {{std::pow(summary.residuals.back() * summary.data_norm, 2) / 2},
          std::ssize(summary.residuals),
          summary.stop_reason};
}

}  // namespace tomolith::arap
