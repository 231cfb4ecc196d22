"""Names that turn up in parameter files and are not ours."""

ROS_NAMES = frozenset(
    {
        "allow_parameter_qos_overrides",
        "autostart_node",
        "bond_disable_heartbeat_timeout",
        "bond_heartbeat_period",
        "qos_overrides",
        "start_type_description_service",
        "use_sim_time",
    }
)
"""What ROS and Nav2 give to every node; for dotted names, the first part."""

AMCL_NAMES = frozenset(
    {
        *(f"alpha{number}" for number in range(1, 6)),
        "always_reset_initial_pose",
        "beam_skip_distance",
        "beam_skip_error_threshold",
        "beam_skip_threshold",
        "do_beamskip",
        "first_map_only_",
        "freespace_downsampling",
        "initial_pose.z",
        "initialize_at_saved_pose",
        "introspection_mode",
        "lambda_short",
        "laser_likelihood_max_dist",
        "laser_model_type",
        "max_beams",
        "max_particles",
        "min_particles",
        "pf_err",
        "pf_z",
        "random_seed",
        "recovery_alpha_fast",
        "recovery_alpha_slow",
        "resample_interval",
        "robot_model_type",
        "save_pose_rate",
        "saved_pose_filepath",
        "service_introspection_mode",
        "sigma_hit",
        "update_min_a",
        "update_min_d",
        "z_hit",
        "z_max",
        "z_rand",
        "z_short",
    }
)
"""AMCL's settings for its particles and its beam model."""
