#pragma once

// One output from several ranks.

#include "tomolith/core/ranks.hpp"
#include "tomolith/io/stack.hpp"

namespace tomolith {

/// A writer on every rank, whose frames of `frame_bytes` travel to the first rank's `target`. The other ranks
/// pass null. From its first write to its `commit`, which all must call, the ranks make no other collective
/// call.
std::unique_ptr<Writer> funnel(Ranks& ranks, Index frame_bytes, std::unique_ptr<Writer> target);

/// Collective. Like `create_stack`, for a rank that will write the frames `own`. Each rank writes its own
/// files of a folder, and any other output is funnelled. Nothing appears before all ranks have called
/// `commit`.
std::unique_ptr<Writer> create_shared_stack(Ranks& ranks, Range own, const std::filesystem::path& path,
                                            const StackInfo& info, const WriterOptions& options);

}  // namespace tomolith
