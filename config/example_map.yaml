# A yard of 26 by 18 m; demo.launch.py drives a car round it. Units are metres and radians.
# Only x and y are required. Spacing that is uneven lets the robot find itself without help.
frame_id: map
landmarks:
  # Plain poles, found by their shape.
  - {id: 1, x: -5.4, y: -7.1, radius: 0.12}
  - {id: 2, x: -11.3, y: 4.8, radius: 0.12}
  - {id: 3, x: 5.4, y: 0.7, radius: 0.12, name: lamp post}
  - {id: 4, x: 10.2, y: 4.9, radius: 0.12}
  - {id: 5, x: -7.6, y: 5.6, radius: 0.12}

  # Reflective posts, found by their brightness. `std` is how well one was surveyed.
  - {id: 6, x: -2.7, y: 7.7, radius: 0.04, reflective: true, std: 0.005}
  - {id: 7, x: -4.4, y: -0.2, radius: 0.04, reflective: true, std: 0.005}
  - {id: 8, x: 9.1, y: -4.2, radius: 0.04, reflective: true}
  - {id: 9, x: 2.9, y: -6.4, radius: 0.04, reflective: true}
  - {id: 10, x: -10.3, y: -2.5, radius: 0.04, reflective: true}
  - {id: 11, x: 5.4, y: 6.6, radius: 0.04, reflective: true}

  # Flat tape on the walls. `facing` is the direction in which a strip looks.
  - {id: 12, x: -13.0, y: -4.3, width: 0.1, facing: 0.0, reflective: true, name: dock door}
  - {id: 13, x: 8.9, y: -9.0, width: 0.1, facing: 1.5708, reflective: true}
  - {id: 14, x: 13.0, y: 3.0, width: 0.1, facing: 3.1416, reflective: true}
