"""What each command does. `redbutton.cli` imports a module only when its command runs."""
