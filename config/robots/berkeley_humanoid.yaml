# Berkeley Humanoid, with the policy of google-deepmind/mujoco_playground.
# Its files are not shipped: see docs/robots.md. Keys: docs/files.md
version: 1
description: ${BIPED_ADAPT_ROBOTS}/berkeley_humanoid/robot.xml
models: ../../models/berkeley_humanoid
base_link: torso
imu_link: torso
damping_is_kd: true
feet:
  left:
    link: ll_faa
    sole_m: [[-0.0275, -0.0628, -0.0644], [0.0275, -0.0628, -0.0644], [-0.0275, -0.035, 0.0932], [0.0275, -0.035, 0.0932]]
  right:
    link: lr_faa
    sole_m: [[0.0275, -0.0628, -0.0644], [-0.0275, -0.0628, -0.0644], [0.0275, -0.035, 0.0932], [-0.0275, -0.035, 0.0932]]
joints:
  - {name: LL_HR, default_rad: -0.071, kp: 35, kd: 1.5, passive_kd: 1, torque_limit_nm: 20}
  - {name: LL_HAA, default_rad: 0.103, kp: 35, kd: 1.5, passive_kd: 1, torque_limit_nm: 20}
  - {name: LL_HFE, default_rad: -0.463, kp: 35, kd: 1.5, passive_kd: 1, torque_limit_nm: 30}
  - {name: LL_KFE, default_rad: 0.983, kp: 35, kd: 1.5, passive_kd: 1, torque_limit_nm: 30}
  - {name: LL_FFE, default_rad: -0.35, kp: 35, kd: 1.5, passive_kd: 1, torque_limit_nm: 20}
  - {name: LL_FAA, default_rad: 0.126, kp: 1, kd: 0.1, passive_kd: 0.1, torque_limit_nm: 5}
  - {name: LR_HR, default_rad: 0.071, kp: 35, kd: 1.5, passive_kd: 1, torque_limit_nm: 20}
  - {name: LR_HAA, default_rad: -0.103, kp: 35, kd: 1.5, passive_kd: 1, torque_limit_nm: 20}
  - {name: LR_HFE, default_rad: -0.463, kp: 35, kd: 1.5, passive_kd: 1, torque_limit_nm: 30}
  - {name: LR_KFE, default_rad: 0.983, kp: 35, kd: 1.5, passive_kd: 1, torque_limit_nm: 30}
  - {name: LR_FFE, default_rad: -0.35, kp: 35, kd: 1.5, passive_kd: 1, torque_limit_nm: 20}
  - {name: LR_FAA, default_rad: -0.126, kp: 1, kd: 0.1, passive_kd: 0.1, torque_limit_nm: 5}
policy:
  file: ${BIPED_ADAPT_ROBOTS}/berkeley_humanoid/policy.onnx
  period_s: 0.02
  stride_s: 0.66666667
  action_scale: 0.5
  observation:
    - {term: linear_velocity}
    - {term: angular_velocity}
    - {term: gravity}
    - {term: command}
    - {term: joint_position}
    - {term: joint_velocity}
    - {term: last_action}
    - {term: phase_cos, offsets_rad: [0, 3.14159265]}
    - {term: phase_sin, offsets_rad: [0, 3.14159265]}
command: {min: [-1, -1, -1], max: [1, 1, 1]}
