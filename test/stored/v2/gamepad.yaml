# An Xbox pad on USB, through the joy package's joy_node. Keys: docs/gamepad.md
version: 1
stand: [{axis: 2, sign: -1}, {axis: 7}]   # LT + up
walk: [{button: 5}, {button: 2}]          # RB + X
damp: [{axis: 2, sign: -1}, {button: 1}]  # LT + B
vx: {axis: 1}
vy: {axis: 0}
yaw_rate: {axis: 3}
