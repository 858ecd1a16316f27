// The entry point of one kernel. The program defines NAME, PARAMETERS, ARGUMENTS, IS_GROUP and SUMS.
// A launch covers the groups from `first` of `groups`.

__kernel __attribute__((reqd_work_group_size(group_size, 1, 1))) void entry(Shape shape_, Index first_,
                                                                            Index groups_,
                                                                            GLOBAL Float2* sums_,
                                                                            LOCAL float4* local_ PARAMETERS) {
  const int lane_ = get_local_id(0);
  const Index group_ = first_ + get_group_id(0);
#if IS_GROUP
  NAME(site_at(shape_, group_ / shape_.x, group_ % shape_.x), lane_, (LOCAL void*)local_ ARGUMENTS);
#else
  Sum total_ = 0;
  for (Index segment_ = group_; segment_ < segment_count(shape_); segment_ += groups_) {
    const Site start_ = segment_start(shape_, segment_);
    for (int k_ = lane_; k_ < segment_length(shape_, start_); k_ += group_size) {
#if SUMS
      total_ +=
#endif
          NAME(site_along(start_, k_) ARGUMENTS);
    }
  }
#if SUMS
  sum_over_group(lane_, (LOCAL Sum*)local_, total_);
  if (lane_ == 0) ((GLOBAL Sum*)sums_)[group_] = *(LOCAL Sum*)local_;
#endif
#endif
}
