"""`GradientTape` and custom gradients."""
