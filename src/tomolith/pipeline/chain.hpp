#pragma once

#include "tomolith/pipeline/stage.hpp"

namespace tomolith {

/// Runs the steps of `stages`, each on the output of the one before. The first takes one item of each of
/// `inputs`, and an input that has ended keeps giving its last.
///
/// Without `workers` they run on the task's own device. Otherwise that is the CPU, each batch goes to the
/// worker that is free first, and the results leave in order.
Task chain_task(std::vector<Items> inputs, std::vector<const Stage*> stages, Index batch,
                std::vector<Device> workers);

}  // namespace tomolith
