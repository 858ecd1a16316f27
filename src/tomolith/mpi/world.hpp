#pragma once

#include "tomolith/core/monitor.hpp"
#include "tomolith/core/ranks.hpp"

namespace tomolith::mpi {

/// Calls `work` as this process's rank of the job that Open MPI's `mpirun` started, as `Ranks::run` does.
/// Without `mpirun`, or with one process, the rank is alone and MPI is not loaded. A process can do this
/// once. `monitor` can end a wait for ranks that have died.
void run(Monitor& monitor, const std::function<void(Ranks&)>& work);

}  // namespace tomolith::mpi
