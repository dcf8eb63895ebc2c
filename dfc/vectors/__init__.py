"""Files of published known answers, read and lined up with a program's inputs."""
