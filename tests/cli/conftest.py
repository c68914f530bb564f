from ..external.conftest import small_pieces  # noqa: F401 - it is a fixture.
