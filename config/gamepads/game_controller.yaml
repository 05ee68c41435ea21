# Any pad through the joy package's game_controller_node, which gives all one layout. Keys: docs/gamepad.md
version: 1
stand: [{axis: 4, sign: -1}, {button: 11}]  # left trigger + up
walk: [{button: 10}, {button: 2}]           # right shoulder + X
damp: [{axis: 4, sign: -1}, {button: 1}]    # left trigger + B
vx: {axis: 1}
vy: {axis: 0}
yaw_rate: {axis: 2}
