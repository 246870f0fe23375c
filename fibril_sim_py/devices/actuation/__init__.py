"""Every drive uses this package to find a joint's actuator, and the servo that controls it."""
