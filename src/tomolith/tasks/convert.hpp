#pragma once

#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/selection.hpp"
#include "tomolith/tasks/stream.hpp"

namespace tomolith {

/// Copies a stack, or a part of it, with its type, values and metadata, and with its flats and darks where
/// the format holds them. Only binning, to float32 means, and the output's encoding change values. It runs on
/// the CPU.
Report convert(const Scan& scan, const SelectionOptions& options, const ResourceOptions& resources,
               const OutputOptions& output, Monitor& monitor = Monitor::silent());

}  // namespace tomolith
