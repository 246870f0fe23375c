"""What every drive shares: finding a joint's actuator, and the servo that controls it."""
