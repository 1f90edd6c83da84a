"""Events to meaning: motion compensation, surfaces, faces and actions."""
