"""The flight log: writing it, reading it, replaying it and reporting on it."""
