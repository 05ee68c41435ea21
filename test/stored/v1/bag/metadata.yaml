rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    format_version: '1'
    namespace: /sim
    robot: strider
  duration:
    nanoseconds: 32912964
  files:
  - duration:
      nanoseconds: 32912964
    message_count: 64
    path: bag_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1798228729280097685
  message_count: 64
  relative_file_paths:
  - bag_0.mcap
  ros_distro: ''
  starting_time:
    nanoseconds_since_epoch: 1798228729280097685
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 30
    topic_metadata:
      name: /sim/joint_states
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  - message_count: 31
    topic_metadata:
      name: /sim/imu
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Imu
      type_description_hash: ''
  - message_count: 3
    topic_metadata:
      name: /sim/policy/drive
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: ''
  version: 8
