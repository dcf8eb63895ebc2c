"""The bundled back ends."""
