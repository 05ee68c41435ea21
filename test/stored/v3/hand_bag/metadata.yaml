rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    format_version: '3'
    namespace: /sim
    robot: strider_arm
  duration:
    nanoseconds: 3751459338
  files:
  - duration:
      nanoseconds: 3751459338
    message_count: 301
    path: hand_bag_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1798773988277597585
  message_count: 301
  relative_file_paths:
  - hand_bag_0.mcap
  ros_distro: ''
  starting_time:
    nanoseconds_since_epoch: 1798773988277597585
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 70
    topic_metadata:
      name: /sim/joint_states
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 70
    topic_metadata:
      name: /sim/imu
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Imu
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /sim/external_odom
      offered_qos_profiles: ''
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: ''
  - message_count: 70
    topic_metadata:
      name: /sim/joint_command
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /sim/joint_gains
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 3
    topic_metadata:
      name: /sim/mode
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:\n
        \   nsec: 854775807\n    sec: 9223372036\n  depth: 1\n  durability: 1\n  history:
        1\n  lifespan:\n    nsec: 854775807\n    sec: 9223372036\n  liveliness: 1\n
        \ liveliness_lease_duration:\n    nsec: 854775807\n    sec: 9223372036\n  reliability:
        1\n"
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: ''
  - message_count: 3
    topic_metadata:
      name: /sim/halted
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:\n
        \   nsec: 854775807\n    sec: 9223372036\n  depth: 1\n  durability: 1\n  history:
        1\n  lifespan:\n    nsec: 854775807\n    sec: 9223372036\n  liveliness: 1\n
        \ liveliness_lease_duration:\n    nsec: 854775807\n    sec: 9223372036\n  reliability:
        1\n"
      serialization_format: cdr
      type: std_msgs/msg/Header
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /sim/estop
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Bool
      type_description_hash: ''
  - message_count: 7
    topic_metadata:
      name: /sim/odom
      offered_qos_profiles: ''
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: ''
  - message_count: 7
    topic_metadata:
      name: /sim/cmd_vel_adapted
      offered_qos_profiles: ''
      serialization_format: cdr
      type: geometry_msgs/msg/TwistStamped
      type_description_hash: ''
  - message_count: 2
    topic_metadata:
      name: /sim/behavior/deviation
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Float32
      type_description_hash: ''
  - message_count: 3
    topic_metadata:
      name: /diagnostics
      offered_qos_profiles: ''
      serialization_format: cdr
      type: diagnostic_msgs/msg/DiagnosticArray
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /rosout
      offered_qos_profiles: ''
      serialization_format: cdr
      type: rcl_interfaces/msg/Log
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /parameter_events
      offered_qos_profiles: ''
      serialization_format: cdr
      type: rcl_interfaces/msg/ParameterEvent
      type_description_hash: ''
  - message_count: 7
    topic_metadata:
      name: /sim/joint_targets
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 8
    topic_metadata:
      name: /sim/policy/command
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 7
    topic_metadata:
      name: /sim/gain_adjustment
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 6
    topic_metadata:
      name: /sim/gain_applied
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 2
    topic_metadata:
      name: /sim/behavior/gait
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 1
    topic_metadata:
      name: /sim/health
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:\n
        \   nsec: 854775807\n    sec: 9223372036\n  depth: 1\n  durability: 1\n  history:
        1\n  lifespan:\n    nsec: 854775807\n    sec: 9223372036\n  liveliness: 1\n
        \ liveliness_lease_duration:\n    nsec: 854775807\n    sec: 9223372036\n  reliability:
        1\n"
      serialization_format: cdr
      type: diagnostic_msgs/msg/DiagnosticArray
      type_description_hash: ''
  - message_count: 2
    topic_metadata:
      name: /sim/behavior/guard
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:\n
        \   nsec: 854775807\n    sec: 9223372036\n  depth: 1\n  durability: 1\n  history:
        1\n  lifespan:\n    nsec: 854775807\n    sec: 9223372036\n  liveliness: 1\n
        \ liveliness_lease_duration:\n    nsec: 854775807\n    sec: 9223372036\n  reliability:
        1\n"
      serialization_format: cdr
      type: std_msgs/msg/Header
      type_description_hash: ''
  - message_count: 2
    topic_metadata:
      name: /sim/reference/guard
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:\n
        \   nsec: 854775807\n    sec: 9223372036\n  depth: 1\n  durability: 1\n  history:
        1\n  lifespan:\n    nsec: 854775807\n    sec: 9223372036\n  liveliness: 1\n
        \ liveliness_lease_duration:\n    nsec: 854775807\n    sec: 9223372036\n  reliability:
        1\n"
      serialization_format: cdr
      type: std_msgs/msg/Header
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /sim/joy
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Joy
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /sim/goal_pose
      offered_qos_profiles: ''
      serialization_format: cdr
      type: geometry_msgs/msg/PoseStamped
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /sim/driver/objection
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:\n
        \   nsec: 854775807\n    sec: 9223372036\n  depth: 1\n  durability: 1\n  history:
        1\n  lifespan:\n    nsec: 854775807\n    sec: 9223372036\n  liveliness: 1\n
        \ liveliness_lease_duration:\n    nsec: 854775807\n    sec: 9223372036\n  reliability:
        1\n"
      serialization_format: cdr
      type: diagnostic_msgs/msg/DiagnosticArray
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /sim/driver/temperatures
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 2
    topic_metadata:
      name: /sim/fall_risk
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Float32
      type_description_hash: ''
  - message_count: 7
    topic_metadata:
      name: /sim/calibration/command
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 6
    topic_metadata:
      name: /sim/calibration/compensation
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /sim/calibration/applied
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 1
    topic_metadata:
      name: /sim/calibration/findings
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:\n
        \   nsec: 854775807\n    sec: 9223372036\n  depth: 1\n  durability: 1\n  history:
        1\n  lifespan:\n    nsec: 854775807\n    sec: 9223372036\n  liveliness: 1\n
        \ liveliness_lease_duration:\n    nsec: 854775807\n    sec: 9223372036\n  reliability:
        1\n"
      serialization_format: cdr
      type: diagnostic_msgs/msg/DiagnosticArray
      type_description_hash: ''
  - message_count: 1
    topic_metadata:
      name: /sim/calibration/objection
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:\n
        \   nsec: 854775807\n    sec: 9223372036\n  depth: 1\n  durability: 1\n  history:
        1\n  lifespan:\n    nsec: 854775807\n    sec: 9223372036\n  liveliness: 1\n
        \ liveliness_lease_duration:\n    nsec: 854775807\n    sec: 9223372036\n  reliability:
        1\n"
      serialization_format: cdr
      type: diagnostic_msgs/msg/DiagnosticArray
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /sim/arm_command
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /sim/ee_path
      offered_qos_profiles: ''
      serialization_format: cdr
      type: nav_msgs/msg/Path
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /sim/ee_target
      offered_qos_profiles: ''
      serialization_format: cdr
      type: geometry_msgs/msg/PoseStamped
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /sim/external_ee
      offered_qos_profiles: ''
      serialization_format: cdr
      type: geometry_msgs/msg/PoseStamped
      type_description_hash: ''
  - message_count: 7
    topic_metadata:
      name: /sim/ee_pose
      offered_qos_profiles: ''
      serialization_format: cdr
      type: geometry_msgs/msg/PoseStamped
      type_description_hash: ''
  - message_count: 7
    topic_metadata:
      name: /sim/loco_manipulation/detail
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 0
    topic_metadata:
      name: /sim/cmd_vel
      offered_qos_profiles: ''
      serialization_format: cdr
      type: geometry_msgs/msg/Twist
      type_description_hash: ''
  version: 8
