# The arm's controllers, as its controller_manager would have them.
controller_manager:
  ros__parameters:
    update_rate: 100
    arm_controller: {type: joint_trajectory_controller/JointTrajectoryController}
    hand_controller: {type: parallel_gripper_action_controller/GripperActionController}
    joint_state_broadcaster: {type: joint_state_broadcaster/JointStateBroadcaster}

arm_controller:
  ros__parameters:
    joints: [waist, shoulder, elbow, wrist]
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    constraints: {goal_time: 0.5, shoulder: {trajectory: 0.05, goal: 0.01}}

hand_controller:
  ros__parameters:
    joint: left_finger_joint
    max_effort: 20.0
    allow_stalling: true
