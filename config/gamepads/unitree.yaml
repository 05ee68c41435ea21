# Unitree's remote, as unitree_driver publishes it. Keys: docs/gamepad.md
version: 1
stand: [{button: 5}, {button: 12}]  # L2 + Up
walk: [{button: 0}, {button: 10}]   # R1 + X
damp: [{button: 5}, {button: 9}]    # L2 + B
vx: {axis: 1}
vy: {axis: 0}
yaw_rate: {axis: 2}
