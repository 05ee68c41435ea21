# The robot walks with loads in its hands, or with its arms or its height changed. Keys: docs/files.md
scenarios:
  held_forward: {hand_payload_kg: 3.0}
  one_hand: {hand_payload_kg: {right: 2.0}}
  waving: {}
  taken_up: {hand_payload_kg: 3.0, onset_s: 20}
  crouch: {}
postures:
  held_forward: {reach_m: [0.12, 0, 0.15]}
  waving: {wave_rad: 0.5, wave_hz: 0.5}
  crouch: {extra_commands: {height: 0.6}}
