"""A case from intake to close-out. `steps.step` is the way in; each stage has a module."""
