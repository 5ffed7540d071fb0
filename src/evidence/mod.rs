//! Reports as a gate and as evidence: baselines, comparing, verifying, merging, packing, reproducing.
