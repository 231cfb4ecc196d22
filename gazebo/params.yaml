# The localizer's parameters for the Gazebo car. The car is built with this wheelbase.
/**:
  ros__parameters:
    wheelbase: 0.6
