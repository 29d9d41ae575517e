"""What Python programs call, which the commands are built on too."""
