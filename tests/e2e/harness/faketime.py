"""A wrong wall clock for one program, through libfaketime."""

from pathlib import Path


def faketime(offset: str | None = None, **settings: object) -> dict[str, str]:
    """The variables for an offset such as "+1h", or for FAKETIME_* settings in lower case."""
    found = (
        library
        for pattern in ("lib*/faketime", "lib/*/faketime")
        for library in Path("/usr").glob(f"{pattern}/libfaketimeMT.so.1")
    )
    library = next(found, None)
    assert library, "libfaketime is not installed"
    variables = {"LD_PRELOAD": str(library), "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    variables |= {f"FAKETIME_{name.upper()}": str(value) for name, value in settings.items()}
    return variables | ({"FAKETIME": offset} if offset else {})
