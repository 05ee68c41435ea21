"""What has nothing to do with robots: errors, parameters, users' files, stored formats and rotations."""
