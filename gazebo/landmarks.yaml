# The localizer's map of the Gazebo yard. The world is built from this file at each launch.
# Here every landmark needs a radius, or a width and a facing.
frame_id: map
landmarks:
  # Plain poles, found by their shape
  - {id: 1, x: -3.4, y: 0.3, radius: 0.10}
  - {id: 2, x: 3.9, y: -0.6, radius: 0.10}
  - {id: 3, x: -7.6, y: -3.9, radius: 0.10}
  - {id: 4, x: 7.3, y: 4.4, radius: 0.10}
  - {id: 5, x: 1.7, y: -5.3, radius: 0.06}
  - {id: 6, x: -3.1, y: 5.2, radius: 0.06}
  # Reflector posts
  - {id: 7, x: 0.6, y: 3.9, radius: 0.04, reflective: true}
  - {id: 8, x: -0.9, y: -1.4, radius: 0.04, reflective: true}
  - {id: 9, x: 7.7, y: -2.8, radius: 0.04, reflective: true}
  - {id: 10, x: -7.9, y: 2.1, radius: 0.04, reflective: true}
  # Reflective tape, standing 2 mm proud of the walls
  - {id: 11, x: 8.998, y: 0.9, width: 0.1, facing: 3.1416, reflective: true}
  - {id: 12, x: 3.6, y: 6.498, width: 0.1, facing: -1.5708, reflective: true}
  - {id: 13, x: -8.998, y: -1.2, width: 0.1, facing: 0.0, reflective: true}
  - {id: 14, x: -2.7, y: -6.498, width: 0.1, facing: 1.5708, reflective: true}
