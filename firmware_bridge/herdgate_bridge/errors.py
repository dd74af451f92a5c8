"""The one error that means "the input is wrong" rather than "the program is"."""


class InputError(Exception):
    """Bad input or configuration, told in one line that names the file, the line and the cure."""
