# Mild mismatch under which a fragile policy is close to falling.
scenarios:
  front_bag: {payload_fraction: 0.12, payload_offset_m: [0.09, -0.04, 0]}
  pushed_along: {pull_fraction: 0.025, pull_direction_deg: 0, delay_s: 0.012}
