#pragma once

#include "tomolith/remote/wire/job.hpp"
#include "tomolith/tasks/run.hpp"

namespace tomolith::remote {

/// Runs the job's graph or reconstruction on the devices of `options`, and sends all that it gives.
void work_on(Job& job, const RunOptions& options);

}  // namespace tomolith::remote
